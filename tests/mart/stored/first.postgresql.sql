-- A mart as the first release wrote it. Every later release must open it whole, so this file never changes.
CREATE TABLE public.check_fits (
    check_name text NOT NULL,
    subject text NOT NULL,
    "time" timestamp with time zone NOT NULL,
    model text NOT NULL
);
CREATE TABLE public.check_residuals (
    check_name text NOT NULL,
    series text NOT NULL,
    day date NOT NULL,
    value double precision NOT NULL,
    residual double precision NOT NULL
);
CREATE TABLE public.check_results (
    run_id bigint NOT NULL,
    number integer NOT NULL,
    dimensions text NOT NULL,
    value double precision,
    base1 double precision,
    base2 double precision,
    status text NOT NULL,
    low double precision,
    high double precision,
    limits text NOT NULL
);
CREATE TABLE public.check_runs (
    id bigint NOT NULL,
    definition_id bigint NOT NULL,
    check_name text NOT NULL,
    group_name text NOT NULL,
    cause text NOT NULL,
    occasion text NOT NULL,
    started timestamp with time zone NOT NULL,
    finished timestamp with time zone NOT NULL,
    parameters text NOT NULL,
    day date,
    status text NOT NULL,
    error text,
    passed bigint NOT NULL,
    warned bigint NOT NULL,
    failed bigint NOT NULL,
    skipped bigint NOT NULL,
    base_names text NOT NULL,
    digest text NOT NULL,
    is_replaced boolean NOT NULL
);
CREATE SEQUENCE public.check_runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.check_runs_id_seq OWNED BY public.check_runs.id;
CREATE TABLE public.check_schedules (
    group_name text NOT NULL,
    done_until timestamp with time zone NOT NULL
);
CREATE TABLE public.current_counts (
    attribute text NOT NULL,
    rule_id bigint NOT NULL,
    stream_id bigint NOT NULL,
    status text NOT NULL,
    value text NOT NULL,
    violations bigint NOT NULL,
    records bigint NOT NULL
);
CREATE TABLE public.current_violations (
    record_id bigint NOT NULL,
    number integer NOT NULL,
    "time" timestamp with time zone NOT NULL,
    stream_id bigint NOT NULL,
    rule_id bigint NOT NULL,
    segment_id bigint NOT NULL,
    status text NOT NULL,
    path text NOT NULL,
    message text,
    key_id bigint NOT NULL
);
CREATE TABLE public.definitions (
    id bigint NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    version text NOT NULL,
    first_seen timestamp with time zone NOT NULL,
    content text NOT NULL
);
CREATE SEQUENCE public.definitions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.definitions_id_seq OWNED BY public.definitions.id;
CREATE TABLE public.segments (
    id bigint NOT NULL,
    attribute text NOT NULL,
    value text NOT NULL
);
CREATE VIEW public.dim_attribute AS
 SELECT segments.id AS segment_id,
    segments.attribute,
    segments.value
   FROM public.segments;
CREATE VIEW public.dim_definition AS
 SELECT definitions.id AS definition_id,
    definitions.kind,
    definitions.name,
    definitions.version,
    definitions.first_seen,
    definitions.content
   FROM public.definitions;
CREATE TABLE public.rules (
    id bigint NOT NULL,
    ruleset text NOT NULL,
    name text NOT NULL
);
CREATE VIEW public.dim_rule AS
 SELECT rules.id AS rule_id,
    rules.ruleset,
    rules.name AS rule
   FROM public.rules;
CREATE TABLE public.rule_versions (
    definition_id bigint NOT NULL,
    rule_id bigint NOT NULL,
    stage text,
    severity text,
    description text,
    tags text
);
CREATE VIEW public.dim_rule_version AS
 SELECT rule_versions.definition_id,
    rule_versions.rule_id,
    rule_versions.stage,
    rule_versions.severity,
    rule_versions.description,
    rule_versions.tags
   FROM public.rule_versions;
CREATE TABLE public.streams (
    id bigint NOT NULL,
    pipeline text NOT NULL,
    topic text NOT NULL
);
CREATE VIEW public.dim_stream AS
 SELECT streams.id AS stream_id,
    streams.pipeline,
    streams.topic
   FROM public.streams;
CREATE VIEW public.fact_check_run AS
 SELECT check_runs.id AS run_id,
    check_runs.definition_id,
    check_runs.group_name,
    check_runs.check_name,
    check_runs.cause,
    check_runs.started,
    check_runs.finished,
    check_runs.day,
    check_runs.parameters,
    check_runs.status,
    check_runs.error,
    check_runs.passed,
    check_runs.warned,
    check_runs.failed,
    check_runs.skipped
   FROM public.check_runs
  WHERE (NOT check_runs.is_replaced);
CREATE VIEW public.fact_check_result AS
 SELECT run.run_id,
    run.definition_id,
    run.group_name,
    run.check_name,
    run.started,
    run.day,
    result.dimensions,
    result.value,
    result.base1,
    result.base2,
    result.low,
    result.high,
    result.status
   FROM (public.check_results result
     JOIN public.fact_check_run run ON ((run.run_id = result.run_id)));
CREATE TABLE public.key_statuses (
    id bigint NOT NULL,
    "time" timestamp with time zone NOT NULL,
    stream_id bigint NOT NULL,
    source_partition integer NOT NULL,
    source_offset bigint NOT NULL,
    definition_id bigint NOT NULL,
    segment_id bigint NOT NULL,
    status text,
    is_quarantined boolean NOT NULL,
    record_key text,
    held text
);
CREATE VIEW public.fact_current_status AS
 SELECT key_statuses.id AS key_id,
    key_statuses."time",
    key_statuses.stream_id,
    key_statuses.definition_id,
    key_statuses.segment_id,
    key_statuses.status,
    key_statuses.record_key,
    key_statuses.source_partition,
    key_statuses.source_offset
   FROM public.key_statuses
  WHERE (key_statuses.status IS NOT NULL);
CREATE TABLE public.records (
    id bigint NOT NULL,
    "time" timestamp with time zone NOT NULL,
    stream_id bigint NOT NULL,
    source_partition integer NOT NULL,
    source_offset bigint NOT NULL,
    definition_id bigint NOT NULL,
    segment_id bigint NOT NULL,
    outcome_id bigint NOT NULL,
    status text NOT NULL,
    is_partial boolean NOT NULL,
    op text,
    record_key text,
    details text NOT NULL,
    content text
);
CREATE VIEW public.fact_current_violation AS
 SELECT v.key_id,
    v."time",
    v.stream_id,
    r.definition_id,
    v.rule_id,
    v.segment_id,
    v.status,
    r.record_key,
    r.source_partition,
    r.source_offset,
    v.path,
    v.message
   FROM (public.current_violations v
     JOIN public.records r ON ((r.id = v.record_id)));
CREATE TABLE public.findings (
    id text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    version text NOT NULL,
    status text NOT NULL,
    "time" timestamp with time zone NOT NULL,
    message text NOT NULL,
    details text NOT NULL,
    send_after timestamp with time zone,
    delivered text
);
CREATE VIEW public.fact_finding AS
 SELECT f.id AS finding_id,
    f."time",
    d.id AS definition_id,
    f.kind,
    f.name,
    f.version,
    f.status,
    f.message,
    f.details
   FROM (public.findings f
     LEFT JOIN public.definitions d ON (((d.kind = f.kind) AND (d.name = f.name) AND (d.version = f.version))));
CREATE TABLE public.indicator_values (
    indicator text NOT NULL,
    "time" timestamp with time zone NOT NULL,
    definition_id bigint NOT NULL,
    value double precision,
    light text NOT NULL
);
CREATE VIEW public.fact_indicator AS
 SELECT indicator_values."time",
    indicator_values.definition_id,
    indicator_values.indicator,
    indicator_values.value,
    indicator_values.light
   FROM public.indicator_values;
CREATE TABLE public.profile_statistics (
    window_id bigint NOT NULL,
    field text NOT NULL,
    conformance double precision NOT NULL,
    size bigint NOT NULL,
    nulls bigint NOT NULL,
    distinct_values bigint NOT NULL,
    minimum double precision,
    maximum double precision,
    mean double precision,
    median double precision,
    stddev double precision,
    mad double precision,
    histogram text,
    frequent text NOT NULL,
    checks text NOT NULL
);
CREATE TABLE public.profile_windows (
    id bigint NOT NULL,
    name text NOT NULL,
    number bigint NOT NULL,
    season text NOT NULL,
    definition_id bigint NOT NULL,
    started timestamp with time zone NOT NULL,
    ended timestamp with time zone NOT NULL,
    stored timestamp with time zone NOT NULL,
    records bigint NOT NULL,
    unreadable bigint NOT NULL,
    conformance double precision NOT NULL,
    deviates boolean NOT NULL
);
CREATE VIEW public.fact_profile_statistic AS
 SELECT w.name AS profile,
    w.number AS window_number,
    w.season,
    w.definition_id,
    w.started,
    w.ended,
    s.field,
    s.conformance,
    s.size,
    s.nulls,
    s.distinct_values,
    s.minimum,
    s.maximum,
    s.mean,
    s.median,
    s.stddev,
    s.mad
   FROM (public.profile_statistics s
     JOIN public.profile_windows w ON ((w.id = s.window_id)));
CREATE VIEW public.fact_profile_window AS
 SELECT profile_windows.name AS profile,
    profile_windows.number AS window_number,
    profile_windows.season,
    profile_windows.definition_id,
    profile_windows.started,
    profile_windows.ended,
    profile_windows.records,
    profile_windows.unreadable,
    profile_windows.conformance,
    profile_windows.deviates
   FROM public.profile_windows;
CREATE TABLE public.record_counts (
    grain integer NOT NULL,
    "time" timestamp with time zone NOT NULL,
    stream_id bigint NOT NULL,
    definition_id bigint NOT NULL,
    status text NOT NULL,
    records bigint NOT NULL,
    partial_records bigint NOT NULL
);
CREATE VIEW public.fact_record_count AS
 SELECT record_counts."time" AS hour,
    record_counts.stream_id,
    record_counts.definition_id,
    record_counts.status,
    record_counts.records,
    record_counts.partial_records
   FROM public.record_counts
  WHERE (record_counts.grain = 3600);
CREATE TABLE public.rule_counts (
    grain integer NOT NULL,
    "time" timestamp with time zone NOT NULL,
    stream_id bigint NOT NULL,
    definition_id bigint NOT NULL,
    rule_id bigint NOT NULL,
    status text NOT NULL,
    results bigint NOT NULL
);
CREATE VIEW public.fact_rule_count AS
 SELECT c."time" AS hour,
    c.stream_id,
    c.definition_id,
    c.rule_id,
    c.status,
    c.results,
    (EXISTS ( SELECT 1
           FROM public.record_counts r
          WHERE ((r.grain = 3600) AND (r."time" = c."time") AND (r.stream_id = c.stream_id) AND (r.definition_id = c.definition_id) AND (r.partial_records > 0)))) AS is_partial
   FROM public.rule_counts c
  WHERE (c.grain = 3600);
CREATE TABLE public.violations (
    record_id bigint NOT NULL,
    number integer NOT NULL,
    "time" timestamp with time zone NOT NULL,
    stream_id bigint NOT NULL,
    rule_id bigint NOT NULL,
    segment_id bigint NOT NULL,
    status text NOT NULL,
    path text NOT NULL,
    message text
);
CREATE VIEW public.fact_violation AS
 SELECT v."time",
    v.stream_id,
    r.definition_id,
    v.rule_id,
    v.segment_id,
    v.status,
    r.record_key,
    r.source_partition,
    r.source_offset,
    v.path,
    v.message
   FROM (public.violations v
     JOIN public.records r ON ((r.id = v.record_id)));
CREATE VIEW public.invalid_now AS
 WITH totals AS (
         SELECT s.pipeline,
            c.rule_id,
            c.attribute,
            c.value,
            sum(c.records) AS records,
            sum(
                CASE
                    WHEN (c.status = 'FAIL'::text) THEN c.records
                    ELSE (0)::bigint
                END) AS invalid
           FROM (public.current_counts c
             JOIN public.streams s ON ((s.id = c.stream_id)))
          GROUP BY s.pipeline, c.rule_id, c.attribute, c.value
        )
 SELECT t.pipeline,
    r.ruleset,
    r.name AS rule,
    NULLIF(t.attribute, ''::text) AS attribute,
        CASE
            WHEN (t.attribute <> ''::text) THEN t.value
            ELSE NULL::text
        END AS value,
    (t.invalid)::bigint AS invalid,
    (whole.records)::bigint AS total,
    ((t.invalid)::double precision / (whole.records)::double precision) AS share
   FROM ((totals t
     JOIN totals whole ON (((whole.rule_id = 0) AND (whole.pipeline = t.pipeline) AND (whole.attribute = t.attribute) AND (whole.value = t.value))))
     LEFT JOIN public.rules r ON ((r.id = t.rule_id)))
  WHERE ((whole.records > (0)::numeric) AND ((t.rule_id = 0) OR (t.invalid > (0)::numeric)));
CREATE TABLE public.mart_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.offsets (
    pipeline text NOT NULL,
    topic text NOT NULL,
    partition integer NOT NULL,
    next_offset bigint NOT NULL
);
CREATE TABLE public.outcomes (
    id bigint NOT NULL,
    "time" timestamp with time zone NOT NULL,
    entries text NOT NULL
);
CREATE TABLE public.profile_references (
    name text NOT NULL,
    season text NOT NULL,
    number integer NOT NULL,
    definition_id bigint,
    origin text NOT NULL,
    author text,
    "time" timestamp with time zone NOT NULL
);
CREATE TABLE public.profile_watches (
    name text NOT NULL,
    topic text NOT NULL,
    windows bigint NOT NULL,
    offsets text NOT NULL,
    reported text NOT NULL
);
CREATE SEQUENCE public.profile_windows_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.profile_windows_id_seq OWNED BY public.profile_windows.id;
CREATE TABLE public.scores (
    kind text NOT NULL,
    name text NOT NULL,
    period text NOT NULL,
    version text NOT NULL,
    "time" timestamp with time zone NOT NULL,
    good double precision NOT NULL,
    total double precision NOT NULL,
    incremental boolean NOT NULL
);
CREATE TABLE public.truncates (
    stream_id bigint NOT NULL,
    ruleset text NOT NULL,
    "time" timestamp with time zone NOT NULL
);
CREATE TABLE public.violation_counts (
    attribute text NOT NULL,
    grain integer NOT NULL,
    "time" timestamp with time zone NOT NULL,
    rule_id bigint NOT NULL,
    stream_id bigint NOT NULL,
    status text NOT NULL,
    value text NOT NULL,
    violations bigint NOT NULL,
    records bigint NOT NULL
);
ALTER TABLE ONLY public.check_runs ALTER COLUMN id SET DEFAULT nextval('public.check_runs_id_seq'::regclass);
ALTER TABLE ONLY public.definitions ALTER COLUMN id SET DEFAULT nextval('public.definitions_id_seq'::regclass);
ALTER TABLE ONLY public.profile_windows ALTER COLUMN id SET DEFAULT nextval('public.profile_windows_id_seq'::regclass);
INSERT INTO public.current_counts VALUES ('', 3284635079227912131, 7571412580741862736, 'FAIL', '', 1, 1);
INSERT INTO public.current_counts VALUES ('channel', 3284635079227912131, 7571412580741862736, 'FAIL', 'web', 1, 1);
INSERT INTO public.current_counts VALUES ('', 8230528730103732720, 7571412580741862736, 'FAIL', '', 1, 1);
INSERT INTO public.current_counts VALUES ('channel', 8230528730103732720, 7571412580741862736, 'FAIL', 'web', 1, 1);
INSERT INTO public.current_counts VALUES ('', 0, 7571412580741862736, 'FAIL', '', 2, 1);
INSERT INTO public.current_counts VALUES ('channel', 0, 7571412580741862736, 'FAIL', 'web', 2, 1);
INSERT INTO public.current_counts VALUES ('', 491564634725917249, 7571412580741862736, 'WARN', '', 1, 1);
INSERT INTO public.current_counts VALUES ('channel', 491564634725917249, 7571412580741862736, 'WARN', 'app', 1, 1);
INSERT INTO public.current_counts VALUES ('', 0, 7571412580741862736, 'WARN', '', 1, 1);
INSERT INTO public.current_counts VALUES ('channel', 0, 7571412580741862736, 'WARN', 'app', 1, 1);
INSERT INTO public.current_counts VALUES ('', 0, 7571412580741862736, 'PASS', '', 0, 1);
INSERT INTO public.current_counts VALUES ('channel', 0, 7571412580741862736, 'PASS', 'web', 0, 1);
INSERT INTO public.current_violations VALUES (1, 1, '2025-01-06 09:30:00+00', 7571412580741862736, 3284635079227912131, 1188071263707604335, 'FAIL', '$.qty', '0 is too few', 3778722787477251391);
INSERT INTO public.current_violations VALUES (1, 4, '2025-01-06 09:30:00+00', 7571412580741862736, 8230528730103732720, 1188071263707604335, 'FAIL', '$.customer.email', '*** is no address', 3778722787477251391);
INSERT INTO public.current_violations VALUES (2, 2, '2025-01-06 09:30:00+00', 7571412580741862736, 491564634725917249, 3069432355602839697, 'WARN', '$.note', NULL, 6215299654739779396);
INSERT INTO public.definitions VALUES (1, 'ruleset', 'orders', 'fc2a71ddcfe2', '2025-01-06 09:30:00+00', '{"format":1,"ruleset":"orders","description":null,"declared_sensitive":["$.customer.email"],"types":{},"lookups":{},"stages":[{"name":"standardise","rules":[{"name":"channel-case","field":"channel","severity":"FAIL","set":"lower ( channel )"}]},{"name":"validate","rules":[{"name":"quantity","description":"Something was ordered.","field":"qty","severity":"FAIL","message":"{qty} is too few","test":"qty > 0"},{"name":"note","tags":["style"],"field":"note","severity":"WARN","test":"len ( note ) < 10"},{"name":"price","each":"items[*]","field":"price","severity":"FAIL","test":"price > 0"},{"name":"email","field":"customer.email","severity":"FAIL","message":"{_value} is no address","test":"is_email ( _value )"}]}],"version":"fc2a71ddcfe2","rules":{"channel-case":{"stage":"standardise","severity":"FAIL","description":null,"tags":[]},"quantity":{"stage":"validate","severity":"FAIL","description":"Something was ordered.","tags":[]},"note":{"stage":"validate","severity":"WARN","description":null,"tags":["style"]},"price":{"stage":"validate","severity":"FAIL","description":null,"tags":[]},"email":{"stage":"validate","severity":"FAIL","description":null,"tags":[]}},"sensitive":["$.customer.email"]}');
INSERT INTO public.definitions VALUES (2, 'indicator', 'nulls', '52e66c9d7cc3', '2025-01-06 09:30:00+00', '{"format":1,"check":"nulls"}');
INSERT INTO public.findings VALUES ('1', 'check', 'nulls', 'v1', 'FAIL', '2025-01-06 09:30:00+00', 'finding 1', '{"value":0.5}', NULL, NULL);
INSERT INTO public.findings VALUES ('2', 'check', 'nulls', 'v1', 'FAIL', '2025-01-06 09:30:00+00', 'finding 2', '{"value":0.5}', '2025-01-06 09:30:00+00', NULL);
INSERT INTO public.indicator_values VALUES ('nulls', '2025-01-06 09:30:00+00', 2, 0.9, 'red');
INSERT INTO public.key_statuses VALUES (3310244057614154233, '2025-01-06 09:30:00+00', 7571412580741862736, 0, 5, 0, 8997990875754247340, NULL, false, NULL, NULL);
INSERT INTO public.key_statuses VALUES (3778722787477251391, '2025-01-06 09:30:00+00', 7571412580741862736, 0, 1, 1, 1188071263707604335, 'FAIL', false, '***', NULL);
INSERT INTO public.key_statuses VALUES (6215299654739779396, '2025-01-06 09:30:00+00', 7571412580741862736, 0, 3, 1, 3069432355602839697, 'WARN', false, '{"id":2}', '[[491564634725917249,"$.note",2]]');
INSERT INTO public.key_statuses VALUES (6375965267695681552, '2025-01-06 09:30:00+00', 7571412580741862736, 0, 4, 1, 1188071263707604335, 'PASS', false, 'c', NULL);
INSERT INTO public.mart_version VALUES ('0004');
INSERT INTO public.offsets VALUES ('orders', 'good', 0, 6);
INSERT INTO public.outcomes VALUES (1602455300911841619, '2025-01-06 00:00:00+00', '[{"rule":"channel-case","path":"$.channel","status":"PASS","was":0},{"rule":"quantity","path":"$.qty","status":"FAIL","message":0},{"rule":"note","path":"$.note","status":"PASS"},{"rule":"price","path":"$.items[0].price","status":"PASS"},{"rule":"email","path":"$.customer.email","status":"FAIL","message":0}]');
INSERT INTO public.outcomes VALUES (5429663598738677164, '2025-01-06 00:00:00+00', '[{"rule":"channel-case","path":"$.channel","status":"PASS"},{"rule":"quantity","path":"$.qty","status":"PASS"},{"rule":"note","path":"$.note","status":"WARN"},{"rule":"price","path":"$.items[0].price","status":"PASS"},{"rule":"email","path":"$.customer.email","status":"SKIP","reason":"null"}]');
INSERT INTO public.record_counts VALUES (3600, '2025-01-06 08:00:00+00', 7571412580741862736, 1, 'SKIP', 1, 0);
INSERT INTO public.record_counts VALUES (86400, '2025-01-06 00:00:00+00', 7571412580741862736, 1, 'SKIP', 1, 0);
INSERT INTO public.record_counts VALUES (3600, '2025-01-06 09:00:00+00', 7571412580741862736, 1, 'FAIL', 1, 0);
INSERT INTO public.record_counts VALUES (86400, '2025-01-06 00:00:00+00', 7571412580741862736, 1, 'FAIL', 1, 0);
INSERT INTO public.record_counts VALUES (3600, '2025-01-06 09:00:00+00', 7571412580741862736, 1, 'WARN', 1, 0);
INSERT INTO public.record_counts VALUES (86400, '2025-01-06 00:00:00+00', 7571412580741862736, 1, 'WARN', 1, 0);
INSERT INTO public.record_counts VALUES (3600, '2025-01-06 09:00:00+00', 7571412580741862736, 1, 'PASS', 2, 0);
INSERT INTO public.record_counts VALUES (86400, '2025-01-06 00:00:00+00', 7571412580741862736, 1, 'PASS', 2, 0);
INSERT INTO public.record_counts VALUES (3600, '2025-01-06 09:00:00+00', 7571412580741862736, 0, 'SKIP', 1, 0);
INSERT INTO public.record_counts VALUES (86400, '2025-01-06 00:00:00+00', 7571412580741862736, 0, 'SKIP', 1, 0);
INSERT INTO public.records VALUES (1, '2025-01-06 09:30:00+00', 7571412580741862736, 0, 1, 1, 1188071263707604335, 1602455300911841619, 'FAIL', false, 'insert', '***', '["\"WEB\"","0 is too few","*** is no address"]', '{"channel":"web","qty":0,"note":"fine","items":[{"price":1}],"customer":{"email":"***"}}');
INSERT INTO public.records VALUES (2, '2025-01-06 09:30:00+00', 7571412580741862736, 0, 2, 1, 3069432355602839697, 5429663598738677164, 'WARN', false, 'insert', '{"id":2}', '[]', '{"channel":"app","qty":1,"note":"far too long","items":[{"price":1}]}');
INSERT INTO public.rule_counts VALUES (3600, '2025-01-06 09:00:00+00', 7571412580741862736, 1, 5459832080667679591, 'PASS', 4);
INSERT INTO public.rule_counts VALUES (86400, '2025-01-06 00:00:00+00', 7571412580741862736, 1, 5459832080667679591, 'PASS', 4);
INSERT INTO public.rule_counts VALUES (3600, '2025-01-06 09:00:00+00', 7571412580741862736, 1, 3284635079227912131, 'FAIL', 1);
INSERT INTO public.rule_counts VALUES (86400, '2025-01-06 00:00:00+00', 7571412580741862736, 1, 3284635079227912131, 'FAIL', 1);
INSERT INTO public.rule_counts VALUES (3600, '2025-01-06 09:00:00+00', 7571412580741862736, 1, 491564634725917249, 'PASS', 2);
INSERT INTO public.rule_counts VALUES (86400, '2025-01-06 00:00:00+00', 7571412580741862736, 1, 491564634725917249, 'PASS', 2);
INSERT INTO public.rule_counts VALUES (3600, '2025-01-06 09:00:00+00', 7571412580741862736, 1, 8275155686311202917, 'PASS', 4);
INSERT INTO public.rule_counts VALUES (86400, '2025-01-06 00:00:00+00', 7571412580741862736, 1, 8275155686311202917, 'PASS', 4);
INSERT INTO public.rule_counts VALUES (3600, '2025-01-06 09:00:00+00', 7571412580741862736, 1, 8230528730103732720, 'FAIL', 1);
INSERT INTO public.rule_counts VALUES (86400, '2025-01-06 00:00:00+00', 7571412580741862736, 1, 8230528730103732720, 'FAIL', 1);
INSERT INTO public.rule_counts VALUES (3600, '2025-01-06 09:00:00+00', 7571412580741862736, 1, 3284635079227912131, 'PASS', 3);
INSERT INTO public.rule_counts VALUES (86400, '2025-01-06 00:00:00+00', 7571412580741862736, 1, 3284635079227912131, 'PASS', 3);
INSERT INTO public.rule_counts VALUES (3600, '2025-01-06 09:00:00+00', 7571412580741862736, 1, 491564634725917249, 'WARN', 1);
INSERT INTO public.rule_counts VALUES (86400, '2025-01-06 00:00:00+00', 7571412580741862736, 1, 491564634725917249, 'WARN', 1);
INSERT INTO public.rule_counts VALUES (3600, '2025-01-06 09:00:00+00', 7571412580741862736, 1, 8230528730103732720, 'SKIP', 3);
INSERT INTO public.rule_counts VALUES (86400, '2025-01-06 00:00:00+00', 7571412580741862736, 1, 8230528730103732720, 'SKIP', 3);
INSERT INTO public.rule_counts VALUES (3600, '2025-01-06 09:00:00+00', 7571412580741862736, 1, 491564634725917249, 'SKIP', 1);
INSERT INTO public.rule_counts VALUES (86400, '2025-01-06 00:00:00+00', 7571412580741862736, 1, 491564634725917249, 'SKIP', 1);
INSERT INTO public.rule_versions VALUES (1, 5459832080667679591, 'standardise', 'FAIL', NULL, '[]');
INSERT INTO public.rule_versions VALUES (1, 3284635079227912131, 'validate', 'FAIL', 'Something was ordered.', '[]');
INSERT INTO public.rule_versions VALUES (1, 491564634725917249, 'validate', 'WARN', NULL, '["style"]');
INSERT INTO public.rule_versions VALUES (1, 8275155686311202917, 'validate', 'FAIL', NULL, '[]');
INSERT INTO public.rule_versions VALUES (1, 8230528730103732720, 'validate', 'FAIL', NULL, '[]');
INSERT INTO public.rules VALUES (5459832080667679591, 'orders', 'channel-case');
INSERT INTO public.rules VALUES (3284635079227912131, 'orders', 'quantity');
INSERT INTO public.rules VALUES (491564634725917249, 'orders', 'note');
INSERT INTO public.rules VALUES (8275155686311202917, 'orders', 'price');
INSERT INTO public.rules VALUES (8230528730103732720, 'orders', 'email');
INSERT INTO public.scores VALUES ('check', 'nulls', '', 'v1', '2025-01-06 09:30:00+00', 9, 10, false);
INSERT INTO public.segments VALUES (1188071263707604335, 'channel', 'web');
INSERT INTO public.segments VALUES (3069432355602839697, 'channel', 'app');
INSERT INTO public.streams VALUES (7571412580741862736, 'orders', 'raw');
INSERT INTO public.truncates VALUES (7571412580741862736, 'orders', '2025-01-06 08:30:00+00');
INSERT INTO public.violation_counts VALUES ('', 3600, '2025-01-06 09:00:00+00', 3284635079227912131, 7571412580741862736, 'FAIL', '', 1, 1);
INSERT INTO public.violation_counts VALUES ('', 3600, '2025-01-06 09:00:00+00', 8230528730103732720, 7571412580741862736, 'FAIL', '', 1, 1);
INSERT INTO public.violation_counts VALUES ('', 86400, '2025-01-06 00:00:00+00', 3284635079227912131, 7571412580741862736, 'FAIL', '', 1, 1);
INSERT INTO public.violation_counts VALUES ('', 86400, '2025-01-06 00:00:00+00', 8230528730103732720, 7571412580741862736, 'FAIL', '', 1, 1);
INSERT INTO public.violation_counts VALUES ('channel', 3600, '2025-01-06 09:00:00+00', 3284635079227912131, 7571412580741862736, 'FAIL', 'web', 1, 1);
INSERT INTO public.violation_counts VALUES ('channel', 3600, '2025-01-06 09:00:00+00', 8230528730103732720, 7571412580741862736, 'FAIL', 'web', 1, 1);
INSERT INTO public.violation_counts VALUES ('channel', 86400, '2025-01-06 00:00:00+00', 3284635079227912131, 7571412580741862736, 'FAIL', 'web', 1, 1);
INSERT INTO public.violation_counts VALUES ('channel', 86400, '2025-01-06 00:00:00+00', 8230528730103732720, 7571412580741862736, 'FAIL', 'web', 1, 1);
INSERT INTO public.violation_counts VALUES ('', 3600, '2025-01-06 09:00:00+00', 491564634725917249, 7571412580741862736, 'WARN', '', 1, 1);
INSERT INTO public.violation_counts VALUES ('', 86400, '2025-01-06 00:00:00+00', 491564634725917249, 7571412580741862736, 'WARN', '', 1, 1);
INSERT INTO public.violation_counts VALUES ('channel', 3600, '2025-01-06 09:00:00+00', 491564634725917249, 7571412580741862736, 'WARN', 'app', 1, 1);
INSERT INTO public.violation_counts VALUES ('channel', 86400, '2025-01-06 00:00:00+00', 491564634725917249, 7571412580741862736, 'WARN', 'app', 1, 1);
INSERT INTO public.violations VALUES (1, 1, '2025-01-06 09:30:00+00', 7571412580741862736, 3284635079227912131, 1188071263707604335, 'FAIL', '$.qty', '0 is too few');
INSERT INTO public.violations VALUES (1, 4, '2025-01-06 09:30:00+00', 7571412580741862736, 8230528730103732720, 1188071263707604335, 'FAIL', '$.customer.email', '*** is no address');
INSERT INTO public.violations VALUES (2, 2, '2025-01-06 09:30:00+00', 7571412580741862736, 491564634725917249, 3069432355602839697, 'WARN', '$.note', NULL);
SELECT pg_catalog.setval('public.check_runs_id_seq', 1, false);
SELECT pg_catalog.setval('public.definitions_id_seq', 2, true);
SELECT pg_catalog.setval('public.profile_windows_id_seq', 1, false);
ALTER TABLE ONLY public.check_fits
    ADD CONSTRAINT check_fits_pkey PRIMARY KEY (check_name, subject);
ALTER TABLE ONLY public.check_residuals
    ADD CONSTRAINT check_residuals_pkey PRIMARY KEY (check_name, series, day);
ALTER TABLE ONLY public.check_results
    ADD CONSTRAINT check_results_pkey PRIMARY KEY (run_id, number);
ALTER TABLE ONLY public.check_runs
    ADD CONSTRAINT check_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.check_schedules
    ADD CONSTRAINT check_schedules_pkey PRIMARY KEY (group_name);
ALTER TABLE ONLY public.current_counts
    ADD CONSTRAINT current_counts_pkey PRIMARY KEY (attribute, rule_id, stream_id, status, value);
ALTER TABLE ONLY public.current_violations
    ADD CONSTRAINT current_violations_pkey PRIMARY KEY (record_id, number);
ALTER TABLE ONLY public.definitions
    ADD CONSTRAINT definitions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.definitions
    ADD CONSTRAINT definitions_version UNIQUE (kind, name, version);
ALTER TABLE ONLY public.findings
    ADD CONSTRAINT findings_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.indicator_values
    ADD CONSTRAINT indicator_values_pkey PRIMARY KEY (indicator, "time");
ALTER TABLE ONLY public.key_statuses
    ADD CONSTRAINT key_statuses_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.mart_version
    ADD CONSTRAINT mart_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.offsets
    ADD CONSTRAINT offsets_pkey PRIMARY KEY (pipeline, topic, partition);
ALTER TABLE ONLY public.outcomes
    ADD CONSTRAINT outcomes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.profile_references
    ADD CONSTRAINT profile_references_pkey PRIMARY KEY (name, season, number);
ALTER TABLE ONLY public.profile_statistics
    ADD CONSTRAINT profile_statistics_pkey PRIMARY KEY (window_id, field);
ALTER TABLE ONLY public.profile_watches
    ADD CONSTRAINT profile_watches_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.profile_windows
    ADD CONSTRAINT profile_windows_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.record_counts
    ADD CONSTRAINT record_counts_pkey PRIMARY KEY (grain, "time", stream_id, definition_id, status);
ALTER TABLE ONLY public.records
    ADD CONSTRAINT records_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rule_counts
    ADD CONSTRAINT rule_counts_pkey PRIMARY KEY (grain, "time", stream_id, definition_id, rule_id, status);
ALTER TABLE ONLY public.rule_versions
    ADD CONSTRAINT rule_versions_pkey PRIMARY KEY (definition_id, rule_id);
ALTER TABLE ONLY public.rules
    ADD CONSTRAINT rules_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.scores
    ADD CONSTRAINT scores_pkey PRIMARY KEY (kind, name, period);
ALTER TABLE ONLY public.segments
    ADD CONSTRAINT segments_pkey PRIMARY KEY (id, attribute);
ALTER TABLE ONLY public.streams
    ADD CONSTRAINT streams_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.truncates
    ADD CONSTRAINT truncates_pkey PRIMARY KEY (stream_id, ruleset);
ALTER TABLE ONLY public.violation_counts
    ADD CONSTRAINT violation_counts_pkey PRIMARY KEY (attribute, grain, "time", rule_id, stream_id, status, value);
ALTER TABLE ONLY public.violations
    ADD CONSTRAINT violations_pkey PRIMARY KEY (record_id, number);
CREATE INDEX check_runs_by_check ON public.check_runs USING btree (check_name, id);
CREATE INDEX check_runs_by_day ON public.check_runs USING btree (check_name, day);
CREATE INDEX check_runs_by_occasion ON public.check_runs USING btree (occasion, check_name);
CREATE INDEX check_runs_by_time ON public.check_runs USING btree (started);
CREATE INDEX current_violations_by_key ON public.current_violations USING btree (key_id);
CREATE INDEX current_violations_by_rule ON public.current_violations USING btree (rule_id, "time", record_id, number, stream_id, segment_id, status);
CREATE INDEX current_violations_by_segment ON public.current_violations USING btree (segment_id, "time");
CREATE INDEX current_violations_by_time ON public.current_violations USING btree ("time", record_id, number, stream_id, rule_id, segment_id, status);
CREATE INDEX findings_by_name ON public.findings USING btree (kind, name, "time");
CREATE INDEX findings_by_time ON public.findings USING btree ("time");
CREATE INDEX findings_unsent ON public.findings USING btree (send_after);
CREATE INDEX profile_windows_by_age ON public.profile_windows USING btree (stored);
CREATE UNIQUE INDEX profile_windows_by_name ON public.profile_windows USING btree (name, number);
CREATE INDEX records_by_key ON public.records USING btree (record_key);
CREATE INDEX records_by_source ON public.records USING btree (stream_id, source_partition, source_offset);
CREATE INDEX records_by_time ON public.records USING btree ("time");
CREATE INDEX scores_by_time ON public.scores USING btree (kind, name, "time");
CREATE INDEX segments_by_value ON public.segments USING btree (attribute, value, id);
CREATE INDEX violations_by_rule ON public.violations USING btree (rule_id, "time", record_id, number, stream_id, segment_id, status);
CREATE INDEX violations_by_segment ON public.violations USING btree (segment_id, "time");
CREATE INDEX violations_by_time ON public.violations USING btree ("time", record_id, number, stream_id, rule_id, segment_id, status);
ALTER TABLE ONLY public.check_results
    ADD CONSTRAINT check_results_run_id_fkey FOREIGN KEY (run_id) REFERENCES public.check_runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.check_runs
    ADD CONSTRAINT check_runs_definition_id_fkey FOREIGN KEY (definition_id) REFERENCES public.definitions(id);
ALTER TABLE ONLY public.profile_references
    ADD CONSTRAINT profile_references_definition_id_fkey FOREIGN KEY (definition_id) REFERENCES public.definitions(id);
ALTER TABLE ONLY public.profile_statistics
    ADD CONSTRAINT profile_statistics_window_id_fkey FOREIGN KEY (window_id) REFERENCES public.profile_windows(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.profile_windows
    ADD CONSTRAINT profile_windows_definition_id_fkey FOREIGN KEY (definition_id) REFERENCES public.definitions(id);
