-- Returns are not purchases.
select order_id, product from {{ ref('order_lines') }} where quantity > 0
