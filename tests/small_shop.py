"""Four baskets with one strong rule, for tests of everything around the mining itself."""

SALES = {
    "basket": [1, 1, 2, 2, 3, 4],
    "item": ["gin", "tonic", "gin", "tonic", "tonic", "bread"],
}
CREATE_SALES = (
    f"CREATE TABLE sales AS SELECT unnest({SALES['basket']}) AS basket,"
    f" unnest({SALES['item']}) AS item"
)
# Both baskets with gin have tonic, but only two of the three with tonic have gin.
GIN_TONIC = [{"body": ["gin"], "head": ["tonic"], "count": 2}]


def strong_rules(source="sales", *, name="", condition=""):
    return (
        f"MINE RULE {name and f'{name} AS'} SELECT DISTINCT item AS BODY, item AS HEAD, COUNT"
        f" {condition} FROM {source} GROUP BY basket"
        " EXTRACTING RULES WITH SUPPORT: 50%, CONFIDENCE: 80%"
    )
