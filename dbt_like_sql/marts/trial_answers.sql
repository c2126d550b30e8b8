-- One row per run, case and trial: whether the agent answered. A crash or a blank reply is no
-- answer. It is null for a trial that ended through no fault of the agent's, as in an outage.
select
    run_id,
    case_id,
    trial,
    case
        when status = 'crashed' then false
        when status != 'ok' then null
        when regexp_matches(output, '[\pL\pN]') and not says_nothing(output) then true
        else not is_blank(trajectory)
    end as answered
from {{ source('outputs') }}
