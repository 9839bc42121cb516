-- Later models read the rules as they would any table.
select body, head[1] as offer, confidence from {{ ref('rules') }} where lift > 1
