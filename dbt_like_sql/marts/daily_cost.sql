-- One row per day: what all the work that began on it cost, in parts that add up to the total.
with runs as (
    select run_id, run_date, kind from {{ ref('stg_runs') }}
),
of_runs as (
    select
        run_id,
        run_date,
        kind,
        -- Outputs that were made elsewhere bring their own cost, but production paid for its own.
        coalesce(agent_cost, if(kind = 'production', null, totals.cost)) as agent_cost,
        judge_cost,
        cache_saving
    from runs
    left join {{ ref('run_spending') }} using (run_id)
    left join {{ ref('run_totals') }} as totals using (run_id)
),
outside_runs as (
    select
        local_day(started_at) as run_date,
        activity as kind,
        if(activity in ('gate', 'compare'), cost, null) as judge_cost,
        cost as other_cost,
        cache_saving
    from {{ source('other_spending') }}
),
costs as (
    from of_runs union all by name from outside_runs
)
select
    run_date,
    count(run_id) as runs,
    sum(agent_cost) filter (kind not in ('gate', 'baseline')) as run_cost,
    sum(agent_cost) filter (kind in ('gate', 'baseline')) as gate_cost,
    sum(judge_cost) filter (kind != 'production') as judging_cost,
    sum(judge_cost) filter (kind = 'production') as production_cost,
    sum(other_cost) filter (kind in ('mining', 'synthesis', 'review')) as curation_cost,
    sum(other_cost) filter (kind = 'calibration') as calibration_cost,
    list_sum([
        run_cost, gate_cost, judging_cost, production_cost, curation_cost, calibration_cost
    ]) as total_cost,
    sum(cache_saving) as cache_saving
from costs
group by run_date
