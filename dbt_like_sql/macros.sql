-- The 95% Wilson interval of a mean over cases. Values between 0 and 1 vary no more than pass
-- or fail does, so it holds for graded scores and for repeated trials too.
-- The formula is that of evalmill/core/stats/estimate.py.
create macro wilson_bound(mean, cases, z) as {{ wilson_bound }};
create macro interval_low(mean, cases) as
    if(cases > 0, greatest(0, least(mean, wilson_bound(mean, cases::double, -1.959964::double))), null);
create macro interval_high(mean, cases) as
    if(cases > 0, least(1, greatest(mean, wilson_bound(mean, cases::double, 1.959964::double))), null);

-- The day of a stored time, which is in UTC, in the project's time zone, and its week's Monday.
create macro local_day(moment) as ({{ local_time }})::date;
create macro local_week(moment) as date_trunc('week', local_day(moment))::date;

-- The strictest of a group's tiers.
create macro strictest(tier) as arg_min(tier, list_position(['red_line', 'core', 'standard'], tier));

-- Whether a text is only white space, or JSON that holds no value, such as [] or null.
create macro says_nothing(text) as regexp_full_match(text, '(?:[\s\pZ\p{Cf}\[\]{},"]|null)*');

-- Whether an agent neither said nor did anything. Text that was not recorded is not blank.
create macro is_blank(trajectory) as
    coalesce(says_nothing(trajectory ->> 'text'), false)
    and len(
        (trajectory -> '$.tool_calls[*]') || (trajectory -> '$.messages[*].tool_calls[*]')
        || (trajectory -> '$.contexts[*]') || (trajectory -> '$.images[*]') || (trajectory -> '$.files.*')
    ) = 0;

-- Kish's effective sample size: how many equal observations these weighted ones are worth.
create macro effective_size(weight) as sum(weight) ** 2 / sum(weight ** 2);

-- The id of a member of a kind of failure. It is the same in every clone, and quotes nothing.
create macro failure_id(source, key) as source || '-' || left(sha256(key), 10);
