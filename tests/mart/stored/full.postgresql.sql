-- A mart at revision 0005, as commit 0d70205 wrote it. See README.md. This file never changes.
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
CREATE TABLE public.console_attempts (
    id bigint NOT NULL,
    name_digest text NOT NULL,
    address text NOT NULL,
    "time" timestamp with time zone NOT NULL
);
CREATE SEQUENCE public.console_attempts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.console_attempts_id_seq OWNED BY public.console_attempts.id;
CREATE TABLE public.console_keys (
    digest text NOT NULL,
    kind text NOT NULL,
    user_name text NOT NULL,
    label text NOT NULL,
    created timestamp with time zone NOT NULL,
    expires timestamp with time zone
);
CREATE TABLE public.console_revisions (
    id bigint NOT NULL,
    kind text NOT NULL,
    file text NOT NULL,
    text text NOT NULL,
    author text,
    note text NOT NULL,
    "time" timestamp with time zone NOT NULL
);
CREATE SEQUENCE public.console_revisions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.console_revisions_id_seq OWNED BY public.console_revisions.id;
CREATE TABLE public.console_users (
    name text NOT NULL,
    role text NOT NULL,
    password_hash text,
    created timestamp with time zone NOT NULL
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
ALTER TABLE ONLY public.console_attempts ALTER COLUMN id SET DEFAULT nextval('public.console_attempts_id_seq'::regclass);
ALTER TABLE ONLY public.console_revisions ALTER COLUMN id SET DEFAULT nextval('public.console_revisions_id_seq'::regclass);
ALTER TABLE ONLY public.definitions ALTER COLUMN id SET DEFAULT nextval('public.definitions_id_seq'::regclass);
ALTER TABLE ONLY public.profile_windows ALTER COLUMN id SET DEFAULT nextval('public.profile_windows_id_seq'::regclass);
INSERT INTO public.check_fits VALUES
	('mix', '2093a3e72a3a', '2026-12-25 10:45:23.784051+00', '{"counts":{"\"DE\"":2.0,"\"FR\"":2.0}}'),
	('revenue', '02db7f08a56f', '2026-12-25 10:45:27.016662+00', '{"until":"2024-02-09","differences":0,"ar":[0.03928485345523055],"ma":[0.5793728703221598],"mean":103.86285826386286,"weekdays":[0.0,0.0,0.0,0.0,0.0,0.0,0.0],"stddev":2.390589275549083,"residuals":[-0.892191784491352],"values":[103.0]}');
INSERT INTO public.check_residuals VALUES
	('revenue', 'b1e934fcd4ea', '2024-02-10', 105, 1.6879507116442198),
	('revenue', 'b1e934fcd4ea', '2024-02-11', 109, 4.114516440907522);
INSERT INTO public.check_results VALUES
	(1, 0, '{"country":"FR"}', 50, 2, 1, 'FAIL', NULL, 30, '[{"severity":"FAIL","min":null,"max":30.0,"is_broken":true}]'),
	(1, 1, '{"country":"DE"}', 0, 2, 0, 'PASS', NULL, 30, '[{"severity":"FAIL","min":null,"max":30.0,"is_broken":false}]'),
	(2, 0, '{}', 0, 4, 1, 'PASS', NULL, 3.8414588206941285, '[{"severity":"FAIL","min":null,"max":3.8414588206941285,"is_broken":false}]'),
	(3, 0, '{}', 105, 103.31204928835578, 2.390589275549083, 'PASS', 98.6265803694935, 107.99751820721806, '[{"severity":"WARN","min":98.6265803694935,"max":107.99751820721806,"is_broken":false},{"severity":"FAIL","min":97.15430010530746,"max":109.4697984714041,"is_broken":false}]'),
	(4, 0, '{}', 109, 104.88548355909248, 2.390589275549083, 'PASS', 100.2000146402302, 109.57095247795476, '[{"severity":"WARN","min":100.2000146402302,"max":109.57095247795476,"is_broken":false},{"severity":"FAIL","min":98.72773437604417,"max":111.0432327421408,"is_broken":false}]');
INSERT INTO public.check_runs VALUES
	(1, 3, 'phones', 'nightly', 'command', '95641ac1de3a44e3', '2026-12-25 10:45:29.374+00', '2026-12-25 10:45:29.385+00', '{}', NULL, 'FAIL', NULL, 1, 0, 1, 0, '["total","bad"]', '1d076600ecd5', false),
	(2, 1, 'mix', 'nightly', 'command', '95641ac1de3a44e3', '2026-12-25 10:45:29.407+00', '2026-12-25 10:45:29.853+00', '{}', NULL, 'PASS', NULL, 1, 0, 0, 0, '["rows","degrees"]', '3c4c33924d11', false),
	(3, 2, 'revenue', 'nightly', 'command', '95641ac1de3a44e3', '2026-12-25 10:45:29.886+00', '2026-12-25 10:45:29.897+00', '{}', '2024-02-10', 'PASS', NULL, 1, 0, 0, 0, '["forecast","stddev"]', '00248cd7aa53', false),
	(4, 2, 'revenue', 'nightly', 'command', '95641ac1de3a44e3', '2026-12-25 10:45:29.909+00', '2026-12-25 10:45:29.91+00', '{}', '2024-02-11', 'PASS', NULL, 1, 0, 0, 0, '["forecast","stddev"]', '60cba98ea0ce', false);
INSERT INTO public.console_keys VALUES
	('49fc8b26845c3511ff0acebd00d04f9fd0a82fa3249c09051fd4fae08b8cc1ed', 'token', 'steward', 'reports', '2026-12-25 10:45:50.229028+00', '2027-03-25 10:45:50.229028+00');
INSERT INTO public.console_revisions VALUES
	(1, 'rules', 'orders.yaml', 'ruleset: orders
description: Every part of a definition.
lookups:
  regions: {values: {DE: Centre, FR: West}}
types: {postage: "decimal(4,2)"}
sensitive: [email]
templates:
  at-most: {params: [column, limit], rule: {field: "${column}", test: "_value <= ${limit}"}}
stages:
  - name: standardise
    rules:
      - {name: channel-case, field: channel, set: lower(channel)}
      - {name: region, field: region, set: "lookup(''regions'', country)"}
      - name: postage
        table: {hit: unique, rows: [{if: {total: "[0..100)"}, then: {postage: 4.5}}, {if: {total: ">= 100"}, then: {postage: 0}}]}
  - name: validate
    stop_on: FAIL
    rules:
      - {name: total, use: at-most, with: {column: total, limit: 1000}, severity: WARN, tags: [money]}
      - {name: email, field: email, when: email != null, test: is_email(email), message: "{email} is no address"}
      - name: quantity
        description: Something was ordered.
        each: items[*]
        field: qty
        until_fail:
          - {name: given, test: qty >= 0, on_null: fail, fix: 0}
          - {name: positive, test: qty > 0, message: "{qty} is too few"}
', NULL, '', '2026-12-25 10:45:50.201537+00'),
	(2, 'rules', 'orders.yaml', 'ruleset: orders
description: Every part of a definition.
lookups:
  regions: {values: {DE: Centre, FR: West}}
types: {postage: "decimal(4,2)"}
sensitive: [email, phone]
templates:
  at-most: {params: [column, limit], rule: {field: "${column}", test: "_value <= ${limit}"}}
stages:
  - name: standardise
    rules:
      - {name: channel-case, field: channel, set: lower(channel)}
      - {name: region, field: region, set: "lookup(''regions'', country)"}
      - name: postage
        table: {hit: unique, rows: [{if: {total: "[0..100)"}, then: {postage: 4.5}}, {if: {total: ">= 100"}, then: {postage: 0}}]}
  - name: validate
    stop_on: FAIL
    rules:
      - {name: total, use: at-most, with: {column: total, limit: 1000}, severity: WARN, tags: [money]}
      - {name: email, field: email, when: email != null, test: is_email(email), message: "{email} is no address"}
      - name: quantity
        description: Something was ordered.
        each: items[*]
        field: qty
        until_fail:
          - {name: given, test: qty >= 0, on_null: fail, fix: 0}
          - {name: positive, test: qty > 0, message: "{qty} is too few"}
', 'steward', '', '2026-12-25 10:45:50.207005+00');
INSERT INTO public.console_users VALUES
	('steward', 'administrator', '$argon2id$v=19$m=65536,t=3,p=4$RYkZ1aafWCLvF4JcDHhizQ$UdcfPJwT9NZ6Jghi4GDOwU/EfCZ5TWQYHZUnEs/3rfE', '2026-12-25 10:45:45.429886+00');
INSERT INTO public.current_counts VALUES
	('', 2968371171168200048, 7571412580741862736, 'WARN', '', 20, 20),
	('channel', 2968371171168200048, 7571412580741862736, 'WARN', 'web', 8, 8),
	('', 0, 7571412580741862736, 'WARN', '', 17, 17),
	('channel', 0, 7571412580741862736, 'WARN', 'web', 8, 8),
	('channel', 2968371171168200048, 7571412580741862736, 'WARN', 'shop', 12, 12),
	('', 4199980519420411622, 7571412580741862736, 'FAIL', '', 7, 7),
	('channel', 4199980519420411622, 7571412580741862736, 'FAIL', 'shop', 3, 3),
	('', 0, 7571412580741862736, 'FAIL', '', 13, 10),
	('channel', 0, 7571412580741862736, 'FAIL', 'shop', 7, 4),
	('channel', 0, 7571412580741862736, 'WARN', 'shop', 9, 9),
	('', 8230528730103732720, 7571412580741862736, 'FAIL', '', 3, 3),
	('channel', 8230528730103732720, 7571412580741862736, 'FAIL', 'shop', 1, 1),
	('', 0, 7571412580741862736, 'PASS', '', 0, 43),
	('channel', 0, 7571412580741862736, 'PASS', 'shop', 0, 16),
	('channel', 4199980519420411622, 7571412580741862736, 'FAIL', 'web', 4, 4),
	('channel', 0, 7571412580741862736, 'FAIL', 'web', 6, 6),
	('channel', 0, 7571412580741862736, 'PASS', 'web', 0, 27),
	('channel', 8230528730103732720, 7571412580741862736, 'FAIL', 'web', 2, 2);
INSERT INTO public.current_violations VALUES
	(20, 3, '2024-03-01 13:10:00+00', 7571412580741862736, 2968371171168200048, 1188071263707604335, 'WARN', '$.total', NULL, 9118153506806198641),
	(21, 3, '2024-03-01 13:11:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL, 8206971254024378955),
	(21, 6, '2024-03-01 13:11:00+00', 7571412580741862736, 4199980519420411622, 2436567145162181184, 'FAIL', '$.items[0].qty', '0 is too few', 8206971254024378955),
	(22, 3, '2024-03-01 13:12:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL, 3590211802166241970),
	(23, 3, '2024-03-01 13:13:00+00', 7571412580741862736, 2968371171168200048, 1188071263707604335, 'WARN', '$.total', NULL, 8492813109356277579),
	(24, 3, '2024-03-01 13:14:00+00', 7571412580741862736, 2968371171168200048, 1188071263707604335, 'WARN', '$.total', NULL, 8201806016761887802),
	(25, 3, '2024-03-01 13:15:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL, 8136529477523504917),
	(26, 3, '2024-03-01 13:16:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL, 1169188496213241354),
	(27, 3, '2024-03-01 13:17:00+00', 7571412580741862736, 2968371171168200048, 1188071263707604335, 'WARN', '$.total', NULL, 7218342881398561516),
	(28, 3, '2024-03-01 13:18:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL, 2447052721508927941),
	(28, 4, '2024-03-01 13:18:00+00', 7571412580741862736, 8230528730103732720, 2436567145162181184, 'FAIL', '$.email', '*** is no address', 2447052721508927941),
	(29, 3, '2024-03-01 13:19:00+00', 7571412580741862736, 2968371171168200048, 1188071263707604335, 'WARN', '$.total', NULL, 8868213931806873381),
	(30, 6, '2024-03-01 13:21:00+00', 7571412580741862736, 4199980519420411622, 1188071263707604335, 'FAIL', '$.items[0].qty', '0 is too few', 280758622677814157),
	(4, 6, '2024-03-01 12:21:00+00', 7571412580741862736, 4199980519420411622, 1188071263707604335, 'FAIL', '$.items[0].qty', '0 is too few', 2315282262183529957),
	(5, 4, '2024-03-01 12:28:00+00', 7571412580741862736, 8230528730103732720, 1188071263707604335, 'FAIL', '$.email', '*** is no address', 626210613580221316),
	(6, 6, '2024-03-01 12:31:00+00', 7571412580741862736, 4199980519420411622, 2436567145162181184, 'FAIL', '$.items[0].qty', '0 is too few', 7461179387482921890),
	(7, 6, '2024-03-01 12:41:00+00', 7571412580741862736, 4199980519420411622, 1188071263707604335, 'FAIL', '$.items[0].qty', '0 is too few', 5084581551982166239),
	(8, 6, '2024-03-01 12:51:00+00', 7571412580741862736, 4199980519420411622, 1188071263707604335, 'FAIL', '$.items[0].qty', '0 is too few', 1566594641603417577),
	(9, 4, '2024-03-01 12:53:00+00', 7571412580741862736, 8230528730103732720, 1188071263707604335, 'FAIL', '$.email', '*** is no address', 6575369049795660227),
	(10, 3, '2024-03-01 13:00:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL, 6345957762246188267),
	(11, 3, '2024-03-01 13:01:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL, 3283268187497790103),
	(11, 6, '2024-03-01 13:01:00+00', 7571412580741862736, 4199980519420411622, 2436567145162181184, 'FAIL', '$.items[0].qty', '0 is too few', 3283268187497790103),
	(12, 3, '2024-03-01 13:02:00+00', 7571412580741862736, 2968371171168200048, 1188071263707604335, 'WARN', '$.total', NULL, 4740380504559338533),
	(13, 3, '2024-03-01 13:03:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL, 5699575356094194382),
	(14, 3, '2024-03-01 13:04:00+00', 7571412580741862736, 2968371171168200048, 1188071263707604335, 'WARN', '$.total', NULL, 8118514013573234004),
	(15, 3, '2024-03-01 13:05:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL, 852727432325389345),
	(16, 3, '2024-03-01 13:06:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL, 5510893919256817339),
	(17, 3, '2024-03-01 13:07:00+00', 7571412580741862736, 2968371171168200048, 1188071263707604335, 'WARN', '$.total', NULL, 6306295840205379347),
	(18, 3, '2024-03-01 13:08:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL, 7852577759123453599),
	(19, 3, '2024-03-01 13:09:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL, 1027254859992257195);
INSERT INTO public.definitions VALUES
	(1, 'check', 'mix', '80bbae865117', '2026-12-25 10:45:23.791903+00', '{"format":1,"group":"nightly","database":"shop","template":"chi_square","with":{"table":"customers","columns":["country"],"confidence":0.95},"description":"How far the spread of rows over categories is from the fitted reference (a test of homogeneity).","sql":"SELECT {{ columns | dimensions }} {% if count %} sum({{ count }}) {% else %} count(*) {% endif %} AS value\nFROM {{ table }}\nWHERE {{ daily | on_the_day }}\nGROUP BY {{ columns }}\n","method":"chi_square","bases":null,"parameters":{},"bounds":[{"min":null,"max":"limit","severity":"FAIL","when":null}],"incremental":false,"if_empty":"PASS","fitted":{"counts":{"\"DE\"":2.0,"\"FR\"":2.0}}}'),
	(2, 'check', 'revenue', 'ececcc77a849', '2026-12-25 10:45:27.02666+00', '{"format":1,"group":"nightly","database":"shop","template":"forecast","with":{"table":"sales","daily":"day","column":"amount"},"description":"A day''s total against its ARIMA forecast from the days before. A day without rows counts as 0.","sql":"{% set day %} {% if dialect == ''sqlite'' %} substr({{ daily }}, 1, 10) {% else %} CAST({{ daily }} AS date) {% endif %}\n{% endset %}\nSELECT {{ day }} AS day, {% if column %} sum({{ column }}) {% else %} count(*) {% endif %} AS value\nFROM {{ table }}\nWHERE {{ daily | on_the_day }}\n{% if only %} AND CAST({{ only }} AS text) = {{ equal_to }} {% endif %}\nGROUP BY {{ day }}\n","method":"forecast","bases":null,"parameters":{},"bounds":[{"min":"forecast - 1.959964 * stddev","max":"forecast + 1.959964 * stddev","severity":"WARN","when":null},{"min":"forecast - 2.575829 * stddev","max":"forecast + 2.575829 * stddev","severity":"FAIL","when":null}],"incremental":false,"if_empty":"PASS","fitted":{"until":"2024-02-09","differences":0,"ar":[0.03928485345523055],"ma":[0.5793728703221598],"mean":103.86285826386286,"weekdays":[0.0,0.0,0.0,0.0,0.0,0.0,0.0],"stddev":2.390589275549083,"residuals":[-0.892191784491352],"values":[103.0]}}'),
	(3, 'check', 'phones', 'f3ae9f114af4', '2026-12-25 10:45:29.372643+00', '{"format":1,"group":"nightly","database":"shop","template":"null_share","with":{"table":"customers","column":"phone","by":["country"]},"description":"The percentage of rows in which a column is null.","sql":"SELECT {{ by | dimensions }}\n  coalesce(100.0 * (count(*) - count({{ column }})) / nullif(count(*), 0), 0) AS value,\n  count(*) AS total,\n  count(*) - count({{ column }}) AS bad\nFROM {{ table }}\nWHERE {{ daily | on_the_day }}\n{% if by %} GROUP BY {{ by }} {% endif %}\n","method":"plain","bases":null,"parameters":{},"bounds":[{"min":null,"max":30,"severity":"FAIL","when":null}],"incremental":false,"if_empty":"PASS","fitted":null}'),
	(4, 'profile', 'feed', '72e630c4c23e', '2026-12-25 10:45:33.030262+00', '{"format":1,"source":{"name":"shop","kind":"topic"},"table":"good","records":40,"fields":{"channel":{"role":"category","basic_type":"text","data_type":"text","count":40,"nulls":0,"null_share":0.0,"distinct":2,"uniqueness":0.05,"key_candidate":false,"min":"shop","max":"web","mean":null,"median":null,"stddev":null,"mad":null,"types":{"text":40},"length":{"min":3,"max":4,"mean":3.425,"median":3.0,"stddev":0.5006406152531231,"mad":0.0},"patterns":{"aaa":0.575,"aaaa":0.425},"shapes":{"a":1.0},"frequent":{"web":23,"shop":17},"repeats":0.538462},"country":{"role":"category","basic_type":"text","data_type":"text","count":40,"nulls":0,"null_share":0.0,"distinct":2,"uniqueness":0.05,"key_candidate":false,"min":"DE","max":"FR","mean":null,"median":null,"stddev":null,"mad":null,"types":{"text":40},"length":{"min":2,"max":2,"mean":2.0,"median":2.0,"stddev":0.0,"mad":0.0},"patterns":{"AA":1.0},"shapes":{"A":1.0},"frequent":{"DE":22,"FR":18},"repeats":0.461538},"total":{"role":"measure","basic_type":"number","data_type":"integer","count":40,"nulls":0,"null_share":0.0,"distinct":25,"uniqueness":0.625,"key_candidate":false,"min":80,"max":117,"mean":99.725,"median":101.5,"stddev":11.284178849508383,"mad":8.5,"digits":3,"decimals":0,"margin":[3.7,5.0],"histogram":{"start":80.0,"width":5.285714285714286,"counts":[7,3,4,6,6,8,6]},"percentiles":[80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,81.0,81.0,81.0,84.0,84.0,85.0,85.0,85.0,85.0,85.0,87.0,87.0,87.0,90.0,90.0,90.0,90.0,90.0,91.0,91.0,93.0,93.0,93.0,94.0,94.0,94.0,94.0,94.0,96.0,96.0,96.0,96.0,96.0,98.0,98.0,98.0,98.0,98.0,99.0,99.0,99.0,99.0,99.0,104.0,104.0,104.0,104.0,104.0,104.0,104.0,105.0,105.0,105.0,106.0,106.0,106.0,106.0,106.0,107.0,107.0,108.0,108.0,108.0,109.0,109.0,109.0,109.0,109.0,110.0,110.0,110.0,110.0,110.0,111.0,111.0,111.0,111.0,111.0,112.0,112.0,112.0,112.0,112.0,113.0,113.0,115.0,115.0,115.0,116.0,116.0,117.0,117.0,117.0],"types":{"integer":40},"frequent":{"104":3,"80":3,"96":2,"110":2,"94":2,"106":2,"112":2,"99":2,"85":2,"90":2,"111":2,"109":2,"98":2,"93":1,"108":1,"117":1,"81":1,"113":1,"115":1,"91":1,"105":1,"107":1,"116":1,"84":1,"87":1}},"email":{"role":"identifier","basic_type":"text","data_type":"text","count":40,"nulls":0,"null_share":0.0,"distinct":40,"uniqueness":1.0,"key_candidate":true,"min":"***","max":"***","mean":null,"median":null,"stddev":null,"mad":null,"types":{"text":40},"sensitive":true},"items":{"role":"structure","basic_type":"list","data_type":"list","count":40,"nulls":0,"null_share":0.0,"distinct":0,"uniqueness":0.0,"key_candidate":false,"min":null,"max":null,"mean":null,"median":null,"stddev":null,"mad":null,"types":{"list":40},"length":{"min":1,"max":1,"mean":1.0,"median":1.0,"stddev":0.0,"mad":0.0}},"region":{"role":"category","basic_type":"text","data_type":"text","count":40,"nulls":0,"null_share":0.0,"distinct":2,"uniqueness":0.05,"key_candidate":false,"min":"Centre","max":"West","mean":null,"median":null,"stddev":null,"mad":null,"types":{"text":40},"length":{"min":4,"max":6,"mean":5.1,"median":6.0,"stddev":1.0076629473115577,"mad":0.0},"patterns":{"Aaaaaa":0.55,"Aaaa":0.45},"shapes":{"a":1.0},"frequent":{"Centre":22,"West":18},"repeats":0.461538},"postage":{"role":"category","basic_type":"number","data_type":"decimal","count":40,"nulls":0,"null_share":0.0,"distinct":2,"uniqueness":0.05,"key_candidate":false,"min":0,"max":4.5,"mean":2.25,"median":2.25,"stddev":2.27866357593825,"mad":2.25,"digits":1,"decimals":2,"margin":[0.0,0.45],"histogram":{"start":0.0,"width":0.6428571428571429,"counts":[20,0,0,0,0,0,20]},"percentiles":[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5],"types":{"decimal":20,"integer":20},"frequent":{"4.5":20,"0":20},"repeats":0.538462,"dependence":{"repeats":{"span":1.9}}},"items[*]":{"role":"structure","basic_type":"object","data_type":"object","count":40,"nulls":0,"null_share":0.0,"distinct":0,"uniqueness":0.0,"key_candidate":false,"min":null,"max":null,"mean":null,"median":null,"stddev":null,"mad":null,"types":{"object":40}},"items[*].qty":{"role":"category","basic_type":"number","data_type":"integer","count":40,"nulls":0,"null_share":0.0,"distinct":6,"uniqueness":0.15,"key_candidate":false,"min":0,"max":5,"mean":2.65,"median":2.5,"stddev":1.6725537053966002,"mad":1.5,"digits":1,"decimals":0,"margin":[0.0,0.5],"histogram":{"start":0.0,"width":0.7142857142857143,"counts":[4,8,8,0,6,6,8]},"percentiles":[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,3.0,3.0,3.0,3.0,3.0,3.0,3.0,3.0,3.0,3.0,3.0,3.0,3.0,3.0,3.0,4.0,4.0,4.0,4.0,4.0,4.0,4.0,4.0,4.0,4.0,4.0,4.0,4.0,4.0,4.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0],"types":{"integer":40},"frequent":{"1":8,"2":8,"5":8,"4":6,"3":6,"0":4},"repeats":0.128205}}}'),
	(5, 'ruleset', 'orders', '552cdf886fd4', '2026-12-25 10:45:37.50761+00', '{"format":1,"ruleset":"orders","description":"Every part of a definition.","declared_sensitive":["$.email"],"types":{"$.postage":{"name":"decimal","precision":4,"scale":2}},"lookups":{"regions":{"entries":2,"digest":"fa4f8ab4747c"}},"stages":[{"name":"standardise","rules":[{"name":"channel-case","field":"channel","severity":"FAIL","set":"lower ( channel )"},{"name":"region","field":"region","severity":"FAIL","set":"lookup ( \"regions\" , country )"},{"name":"postage","severity":"FAIL","table":{"hit":"unique","rows":[{"if":[["total","[0..100)"]],"then":[["$.postage","4.5"]],"status":"PASS"},{"if":[["total","[100..null)"]],"then":[["$.postage","0"]],"status":"PASS"}]}}]},{"name":"validate","stop_on":"FAIL","rules":[{"name":"total","tags":["money"],"field":"total","severity":"WARN","test":"_value < = 1000"},{"name":"email","field":"email","when":"email ! = null","severity":"FAIL","message":"{email} is no address","test":"is_email ( email )"},{"name":"quantity","description":"Something was ordered.","each":"items[*]","field":"qty","severity":"FAIL","until_fail":[{"name":"quantity/given","description":"Something was ordered.","field":"qty","severity":"FAIL","test":"qty > = 0","on_null":"fail","fix":"0"},{"name":"quantity/positive","description":"Something was ordered.","field":"qty","severity":"FAIL","message":"{qty} is too few","test":"qty > 0"}]}]}],"version":"552cdf886fd4","rules":{"channel-case":{"stage":"standardise","severity":"FAIL","description":null,"tags":[]},"region":{"stage":"standardise","severity":"FAIL","description":null,"tags":[]},"postage":{"stage":"standardise","severity":"FAIL","description":null,"tags":[]},"total":{"stage":"validate","severity":"WARN","description":null,"tags":["money"]},"email":{"stage":"validate","severity":"FAIL","description":null,"tags":[]},"quantity":{"stage":"validate","severity":"FAIL","description":"Something was ordered.","tags":[]},"quantity/given":{"stage":"validate","severity":"FAIL","description":"Something was ordered.","tags":[]},"quantity/positive":{"stage":"validate","severity":"FAIL","description":"Something was ordered.","tags":[]}},"sensitive":["$.email"]}'),
	(6, 'indicator', 'Sales', '4a2b03c9b6b2', '2026-12-25 10:45:37.538334+00', '{"format":1,"name":"Sales","of":[{"pipeline":"orders"},{"check":"phones"},{"profile":"feed"}]}');
INSERT INTO public.findings VALUES
	('247880a5d2b09742374c1eefb663be3d', 'check', 'phones', 'f3ae9f114af4', 'FAIL', '2026-12-25 10:45:29.385+00', 'phones: 1 of 2 out of bounds; country=FR is 50 and should be at most 30', '{"run":1,"group":"nightly","day":null,"parameters":{},"error":null,"passed":1,"warned":0,"failed":1,"results":[{"dimensions":{"country":"FR"},"value":50.0,"bases":{"total":2.0,"bad":1.0},"status":"FAIL","limits":[{"severity":"FAIL","min":null,"max":30.0,"is_broken":true}]}]}', NULL, NULL),
	('4cbddd41d1319991122df246a3ca1385', 'profile', 'feed', '72e630c4c23e', 'WARN', '2026-12-25 10:45:33.081901+00', 'good no longer looks as it did. total: the mean rose from 99.72 to 1,928; postage: 100% of the values are "0" (usually 50%).', '{"topic":"good","window":3,"season":null,"started":"2024-03-01T13:00:00+00:00","ended":"2024-03-01T13:19:00+00:00","records":20,"conformance":0.9361111111111112,"deviations":[{"field":"total","statistic":"mean","value":1928.0,"low":-160.6684008394752,"high":360.11840083947516,"message":"the mean rose from 99.72 to 1,928"},{"field":"total","statistic":"histogram","value":1.0,"low":0,"high":0.6660442028980399,"message":"the histogram has changed: 0% of the values are at most 117 (usually 100%)"},{"field":"total","statistic":"range","value":1.0,"low":0,"high":0.3459319788219805,"message":"100% of the values lie outside the usual 76 to 122"},{"field":"postage","statistic":"shares","value":1.0,"low":0.01663933012686423,"high":0.9833606698731359,"message":"100% of the values are \"0\" (usually 50%)"}]}', NULL, NULL);
INSERT INTO public.indicator_values VALUES
	('Sales', '2026-12-25 10:45:00+00', 6, 0.8477513227513228, 'red'),
	('Sales > orders', '2026-12-25 10:45:00+00', 6, 0.8571428571428572, 'red'),
	('Sales > phones', '2026-12-25 10:45:00+00', 6, 0.75, 'red'),
	('Sales > feed', '2026-12-25 10:45:00+00', 6, 0.9361111111111112, 'red');
INSERT INTO public.key_statuses VALUES
	(280758622677814157, '2024-03-01 13:21:00+00', 7571412580741862736, 0, 81, 5, 1188071263707604335, 'FAIL', false, 'key-11', NULL),
	(511204588461747770, '2024-03-01 12:40:00+00', 7571412580741862736, 0, 40, 5, 2436567145162181184, 'PASS', false, 'key-40', NULL),
	(542143729718736722, '2024-03-01 12:20:00+00', 7571412580741862736, 0, 20, 5, 1188071263707604335, 'PASS', false, 'key-20', NULL),
	(626210613580221316, '2024-03-01 12:28:00+00', 7571412580741862736, 0, 28, 5, 1188071263707604335, 'FAIL', false, 'key-28', NULL),
	(852727432325389345, '2024-03-01 13:05:00+00', 7571412580741862736, 0, 65, 5, 2436567145162181184, 'WARN', false, 'key-65', NULL),
	(978528324897791458, '2024-03-01 13:23:00+00', 7571412580741862736, 0, 83, 5, 1188071263707604335, 'PASS', false, 'key-13', NULL),
	(1019683997082857076, '2024-03-01 12:54:00+00', 7571412580741862736, 0, 54, 5, 1188071263707604335, 'PASS', false, 'key-54', NULL),
	(1027254859992257195, '2024-03-01 13:09:00+00', 7571412580741862736, 0, 69, 5, 2436567145162181184, 'WARN', false, 'key-69', NULL),
	(1169188496213241354, '2024-03-01 13:16:00+00', 7571412580741862736, 0, 76, 5, 2436567145162181184, 'WARN', false, 'key-6', NULL),
	(1335306822140188121, '2024-03-01 12:34:00+00', 7571412580741862736, 0, 34, 5, 1188071263707604335, 'PASS', false, 'key-34', NULL),
	(1480322602811861925, '2024-03-01 12:26:00+00', 7571412580741862736, 0, 26, 5, 2436567145162181184, 'PASS', false, 'key-26', NULL),
	(1566594641603417577, '2024-03-01 12:51:00+00', 7571412580741862736, 0, 51, 5, 1188071263707604335, 'FAIL', false, 'key-51', NULL),
	(1596204713542305621, '2024-03-01 12:47:00+00', 7571412580741862736, 0, 47, 5, 2436567145162181184, 'PASS', false, 'key-47', NULL),
	(1609508632888195184, '2024-03-01 13:22:00+00', 7571412580741862736, 0, 82, 5, 1188071263707604335, 'PASS', false, 'key-12', NULL),
	(1689988543721742169, '2024-03-01 12:29:00+00', 7571412580741862736, 0, 29, 5, 1188071263707604335, 'PASS', false, 'key-29', NULL),
	(2315282262183529957, '2024-03-01 12:21:00+00', 7571412580741862736, 0, 21, 5, 1188071263707604335, 'FAIL', false, 'key-21', NULL),
	(2447052721508927941, '2024-03-01 13:18:00+00', 7571412580741862736, 0, 78, 5, 2436567145162181184, 'FAIL', false, 'key-8', NULL),
	(2632796866796679176, '2024-03-01 12:48:00+00', 7571412580741862736, 0, 48, 5, 2436567145162181184, 'PASS', false, 'key-48', NULL),
	(2641012740019250599, '2024-03-01 12:24:00+00', 7571412580741862736, 0, 24, 5, 2436567145162181184, 'PASS', false, 'key-24', NULL),
	(2823555443357165363, '2024-03-01 12:25:00+00', 7571412580741862736, 0, 25, 5, 1188071263707604335, 'PASS', false, 'key-25', NULL),
	(3283268187497790103, '2024-03-01 13:01:00+00', 7571412580741862736, 0, 61, 5, 2436567145162181184, 'FAIL', false, 'key-61', NULL),
	(3395338384063336192, '2024-03-01 12:55:00+00', 7571412580741862736, 0, 55, 5, 1188071263707604335, 'PASS', false, 'key-55', NULL),
	(3395520913569355401, '2024-03-01 12:43:00+00', 7571412580741862736, 0, 43, 5, 1188071263707604335, 'PASS', false, 'key-43', NULL),
	(3400615600486447012, '2024-03-01 12:30:00+00', 7571412580741862736, 0, 30, 5, 1188071263707604335, 'PASS', false, 'key-30', NULL),
	(3590211802166241970, '2024-03-01 13:12:00+00', 7571412580741862736, 0, 72, 5, 2436567145162181184, 'WARN', false, 'key-2', NULL),
	(3609954441126702921, '2024-03-01 12:39:00+00', 7571412580741862736, 0, 39, 5, 1188071263707604335, 'PASS', false, 'key-39', NULL),
	(3939263864383312578, '2024-03-01 12:37:00+00', 7571412580741862736, 0, 37, 5, 1188071263707604335, 'PASS', false, 'key-37', NULL),
	(4001985258748138398, '2024-03-01 12:52:00+00', 7571412580741862736, 0, 52, 5, 1188071263707604335, 'PASS', false, 'key-52', NULL),
	(4213875010957742984, '2024-03-01 12:32:00+00', 7571412580741862736, 0, 32, 5, 2436567145162181184, 'PASS', false, 'key-32', NULL),
	(4682329063401645895, '2024-03-01 12:33:00+00', 7571412580741862736, 0, 33, 5, 2436567145162181184, 'PASS', false, 'key-33', NULL),
	(4740380504559338533, '2024-03-01 13:02:00+00', 7571412580741862736, 0, 62, 5, 1188071263707604335, 'WARN', false, 'key-62', NULL),
	(4875654525366409964, '2024-03-01 12:50:00+00', 7571412580741862736, 0, 50, 5, 1188071263707604335, 'PASS', false, 'key-50', NULL),
	(5084581551982166239, '2024-03-01 12:41:00+00', 7571412580741862736, 0, 41, 5, 1188071263707604335, 'FAIL', false, 'key-41', NULL),
	(5091294517421526778, '2024-03-01 13:26:00+00', 7571412580741862736, 0, 86, 5, 2436567145162181184, 'PASS', false, 'key-16', NULL),
	(5107180039828846374, '2024-03-01 12:58:00+00', 7571412580741862736, 0, 58, 5, 2436567145162181184, 'PASS', false, 'key-58', NULL),
	(5212926523295990851, '2024-03-01 12:49:00+00', 7571412580741862736, 0, 49, 5, 2436567145162181184, 'PASS', false, 'key-49', NULL),
	(5453098734293672458, '2024-03-01 12:27:00+00', 7571412580741862736, 0, 27, 5, 1188071263707604335, 'PASS', false, 'key-27', NULL),
	(5510893919256817339, '2024-03-01 13:06:00+00', 7571412580741862736, 0, 66, 5, 2436567145162181184, 'WARN', false, 'key-66', NULL),
	(5699575356094194382, '2024-03-01 13:03:00+00', 7571412580741862736, 0, 63, 5, 2436567145162181184, 'WARN', false, 'key-63', NULL),
	(6243494726032403032, '2024-03-01 12:36:00+00', 7571412580741862736, 0, 36, 5, 1188071263707604335, 'PASS', false, 'key-36', NULL),
	(6277982637977518556, '2024-03-01 12:35:00+00', 7571412580741862736, 0, 35, 5, 1188071263707604335, 'PASS', false, 'key-35', NULL),
	(6306295840205379347, '2024-03-01 13:07:00+00', 7571412580741862736, 0, 67, 5, 1188071263707604335, 'WARN', false, 'key-67', NULL),
	(6345957762246188267, '2024-03-01 13:00:00+00', 7571412580741862736, 0, 60, 5, 2436567145162181184, 'WARN', false, 'key-60', NULL),
	(6475466880242584757, '2024-03-01 13:28:00+00', 7571412580741862736, 0, 88, 5, 1188071263707604335, 'PASS', false, 'key-18', NULL),
	(6533498632854122777, '2024-03-01 12:23:00+00', 7571412580741862736, 0, 23, 5, 2436567145162181184, 'PASS', false, 'key-23', NULL),
	(6575369049795660227, '2024-03-01 12:53:00+00', 7571412580741862736, 0, 53, 5, 1188071263707604335, 'FAIL', false, 'key-53', NULL),
	(6613564294284242412, '2024-03-01 12:46:00+00', 7571412580741862736, 0, 46, 5, 2436567145162181184, 'PASS', false, 'key-46', NULL),
	(6674632020958778121, '2024-03-01 12:42:00+00', 7571412580741862736, 0, 42, 5, 1188071263707604335, 'PASS', false, 'key-42', NULL),
	(6907578233733917454, '2024-03-01 13:29:00+00', 7571412580741862736, 0, 89, 5, 1188071263707604335, 'PASS', false, 'key-19', NULL),
	(7114187338815279715, '2024-03-01 13:24:00+00', 7571412580741862736, 0, 84, 5, 2436567145162181184, 'PASS', false, 'key-14', NULL),
	(7177650260266748536, '2024-03-01 12:38:00+00', 7571412580741862736, 0, 38, 5, 1188071263707604335, 'PASS', false, 'key-38', NULL),
	(7218342881398561516, '2024-03-01 13:17:00+00', 7571412580741862736, 0, 77, 5, 1188071263707604335, 'WARN', false, 'key-7', NULL),
	(7234204945309801933, '2024-03-01 12:57:00+00', 7571412580741862736, 0, 57, 5, 1188071263707604335, 'PASS', false, 'key-57', NULL),
	(7461179387482921890, '2024-03-01 12:31:00+00', 7571412580741862736, 0, 31, 5, 2436567145162181184, 'FAIL', false, 'key-31', NULL),
	(7623235066402765758, '2024-03-01 12:44:00+00', 7571412580741862736, 0, 44, 5, 1188071263707604335, 'PASS', false, 'key-44', NULL),
	(7650150698352548248, '2024-03-01 12:45:00+00', 7571412580741862736, 0, 45, 5, 1188071263707604335, 'PASS', false, 'key-45', NULL),
	(7852577759123453599, '2024-03-01 13:08:00+00', 7571412580741862736, 0, 68, 5, 2436567145162181184, 'WARN', false, 'key-68', NULL),
	(7944666165156569114, '2024-03-01 12:56:00+00', 7571412580741862736, 0, 56, 5, 1188071263707604335, 'PASS', false, 'key-56', NULL),
	(8074189271892526679, '2024-03-01 13:25:00+00', 7571412580741862736, 0, 85, 5, 2436567145162181184, 'PASS', false, 'key-15', NULL),
	(8118514013573234004, '2024-03-01 13:04:00+00', 7571412580741862736, 0, 64, 5, 1188071263707604335, 'WARN', false, 'key-64', NULL),
	(8136529477523504917, '2024-03-01 13:15:00+00', 7571412580741862736, 0, 75, 5, 2436567145162181184, 'WARN', false, 'key-5', NULL),
	(8167038312973184508, '2024-03-01 12:59:00+00', 7571412580741862736, 0, 59, 5, 1188071263707604335, 'PASS', false, 'key-59', NULL),
	(8201806016761887802, '2024-03-01 13:14:00+00', 7571412580741862736, 0, 74, 5, 1188071263707604335, 'WARN', false, 'key-4', NULL),
	(8206971254024378955, '2024-03-01 13:11:00+00', 7571412580741862736, 0, 71, 5, 2436567145162181184, 'FAIL', false, 'key-1', NULL),
	(8492813109356277579, '2024-03-01 13:13:00+00', 7571412580741862736, 0, 73, 5, 1188071263707604335, 'WARN', false, 'key-3', NULL),
	(8594517128091381736, '2024-03-01 13:27:00+00', 7571412580741862736, 0, 87, 5, 1188071263707604335, 'PASS', false, 'key-17', NULL),
	(8868213931806873381, '2024-03-01 13:19:00+00', 7571412580741862736, 0, 79, 5, 1188071263707604335, 'WARN', false, 'key-9', NULL),
	(8897323116762817027, '2024-03-01 13:20:00+00', 7571412580741862736, 0, 80, 5, 2436567145162181184, 'PASS', false, 'key-10', NULL),
	(8924107286137418398, '2024-03-01 12:22:00+00', 7571412580741862736, 0, 22, 5, 2436567145162181184, 'PASS', false, 'key-22', NULL),
	(9118153506806198641, '2024-03-01 13:10:00+00', 7571412580741862736, 0, 70, 5, 1188071263707604335, 'WARN', false, 'key-0', NULL);
INSERT INTO public.mart_version VALUES
	('0005');
INSERT INTO public.offsets VALUES
	('', 'shop.findings', 0, 0),
	('', 'shop.findings', 1, 0),
	('', 'shop.findings', 2, 1),
	('', 'shop.findings', 3, 1),
	('orders', 'good', 0, 90),
	('orders', 'good', 1, 0),
	('orders', 'good', 2, 0),
	('orders', 'good', 3, 0);
INSERT INTO public.outcomes VALUES
	(2415451715436010811, '2024-03-01 00:00:00+00', '[{"rule":"channel-case","path":"$.channel","status":"PASS","was":0},{"rule":"region","path":"$.region","status":"PASS"},{"rule":"postage","path":"$","status":"PASS","row":2},{"rule":"total","path":"$.total","status":"PASS"},{"rule":"email","path":"$.email","status":"PASS"},{"rule":"quantity/given","path":"$.items[0].qty","status":"PASS"},{"rule":"quantity/positive","path":"$.items[0].qty","status":"FAIL","message":0}]'),
	(9081916384165284298, '2024-03-01 00:00:00+00', '[{"rule":"channel-case","path":"$.channel","status":"PASS","was":0},{"rule":"region","path":"$.region","status":"PASS"},{"rule":"postage","path":"$","status":"PASS","row":2},{"rule":"total","path":"$.total","status":"PASS"},{"rule":"email","path":"$.email","status":"FAIL","message":0},{"rule":"quantity/given","path":"$.items[0].qty","status":"PASS"},{"rule":"quantity/positive","path":"$.items[0].qty","status":"PASS"}]'),
	(6872726720057401377, '2024-03-01 00:00:00+00', '[{"rule":"channel-case","path":"$.channel","status":"PASS","was":0},{"rule":"region","path":"$.region","status":"PASS"},{"rule":"postage","path":"$","status":"PASS","row":1},{"rule":"total","path":"$.total","status":"PASS"},{"rule":"email","path":"$.email","status":"PASS"},{"rule":"quantity/given","path":"$.items[0].qty","status":"PASS"},{"rule":"quantity/positive","path":"$.items[0].qty","status":"FAIL","message":0}]'),
	(5812576303216285430, '2024-03-01 00:00:00+00', '[{"rule":"channel-case","path":"$.channel","status":"PASS"},{"rule":"region","path":"$.region","status":"PASS"},{"rule":"postage","path":"$","status":"PASS","row":2},{"rule":"total","path":"$.total","status":"PASS"},{"rule":"email","path":"$.email","status":"PASS"},{"rule":"quantity/given","path":"$.items[0].qty","status":"PASS"},{"rule":"quantity/positive","path":"$.items[0].qty","status":"FAIL","message":0}]'),
	(2661901556465555865, '2024-03-01 00:00:00+00', '[{"rule":"channel-case","path":"$.channel","status":"PASS"},{"rule":"region","path":"$.region","status":"PASS"},{"rule":"postage","path":"$","status":"PASS","row":1},{"rule":"total","path":"$.total","status":"PASS"},{"rule":"email","path":"$.email","status":"PASS"},{"rule":"quantity/given","path":"$.items[0].qty","status":"PASS"},{"rule":"quantity/positive","path":"$.items[0].qty","status":"FAIL","message":0}]'),
	(6376951843311325362, '2024-03-01 00:00:00+00', '[{"rule":"channel-case","path":"$.channel","status":"PASS"},{"rule":"region","path":"$.region","status":"PASS"},{"rule":"postage","path":"$","status":"PASS","row":2},{"rule":"total","path":"$.total","status":"WARN"},{"rule":"email","path":"$.email","status":"PASS"},{"rule":"quantity/given","path":"$.items[0].qty","status":"PASS"},{"rule":"quantity/positive","path":"$.items[0].qty","status":"PASS"}]'),
	(1793007904000504230, '2024-03-01 00:00:00+00', '[{"rule":"channel-case","path":"$.channel","status":"PASS"},{"rule":"region","path":"$.region","status":"PASS"},{"rule":"postage","path":"$","status":"PASS","row":2},{"rule":"total","path":"$.total","status":"WARN"},{"rule":"email","path":"$.email","status":"PASS"},{"rule":"quantity/given","path":"$.items[0].qty","status":"PASS"},{"rule":"quantity/positive","path":"$.items[0].qty","status":"FAIL","message":0}]'),
	(3124154945812077035, '2024-03-01 00:00:00+00', '[{"rule":"channel-case","path":"$.channel","status":"PASS","was":0},{"rule":"region","path":"$.region","status":"PASS"},{"rule":"postage","path":"$","status":"PASS","row":2},{"rule":"total","path":"$.total","status":"WARN"},{"rule":"email","path":"$.email","status":"PASS"},{"rule":"quantity/given","path":"$.items[0].qty","status":"PASS"},{"rule":"quantity/positive","path":"$.items[0].qty","status":"PASS"}]'),
	(103155033078059931, '2024-03-01 00:00:00+00', '[{"rule":"channel-case","path":"$.channel","status":"PASS"},{"rule":"region","path":"$.region","status":"PASS"},{"rule":"postage","path":"$","status":"PASS","row":2},{"rule":"total","path":"$.total","status":"WARN"},{"rule":"email","path":"$.email","status":"FAIL","message":0},{"rule":"quantity/given","path":"$.items[0].qty","status":"PASS"},{"rule":"quantity/positive","path":"$.items[0].qty","status":"PASS"}]');
INSERT INTO public.profile_references VALUES
	('feed', '', 1, 4, 'learned', NULL, '2026-12-25 10:45:33.033151+00');
INSERT INTO public.profile_statistics VALUES
	(1, 'channel', 1, 20, 0, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"web":14,"shop":6}', '[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":true,"value":0.3,"low":0.002920697949573298,"high":0.9587045492332241,"message":""},{"statistic":"repeats","passed":true,"value":0.736842,"low":0,"high":0.9917682508245717,"message":""}]'),
	(1, 'country', 1, 20, 0, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"DE":12,"FR":8}', '[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":true,"value":0.4,"low":0.006270621612388697,"high":0.9681462098428094,"message":""},{"statistic":"repeats","passed":true,"value":0.421053,"low":0,"high":0.9720886542531681,"message":""}]'),
	(1, 'total', 1, 20, 0, 17, 80, 117, 98.65, 101.5, 12.218514855053291, 9, '[0,5,1,2,2,5,2,3,0]', '{}', '[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"repeats","passed":true,"value":0.052632,"low":0,"high":0.5717553451609599,"message":""},{"statistic":"mean","passed":true,"value":98.65,"low":83.6932283226374,"high":115.7567716773626,"message":""},{"statistic":"median","passed":true,"value":101.5,"low":null,"high":null,"message":""},{"statistic":"spread","passed":true,"value":10.206185567010309,"low":0.5305601725968234,"high":18.376656322248536,"message":""},{"statistic":"histogram","passed":true,"value":0.12871287128712872,"low":0,"high":0.6660442028980399,"message":""},{"statistic":"range","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""}]'),
	(1, 'email', 1, 20, 0, 20, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}', '[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"key","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""}]'),
	(1, 'items', 1, 20, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}', '[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"length","passed":true,"value":1.0,"low":0.9,"high":1.1,"message":""}]'),
	(1, 'region', 1, 20, 0, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"Centre":12,"West":8}', '[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":true,"value":0.4,"low":0.006270621612388697,"high":0.9681462098428094,"message":""},{"statistic":"repeats","passed":true,"value":0.421053,"low":0,"high":0.9720886542531681,"message":""}]'),
	(1, 'postage', 1, 20, 0, 2, 0, 4.5, 2.25, 2.25, 2.3084512921915965, 2.25, '[0,10,0,0,0,0,0,10,0]', '{"0":10,"4.5":10}', '[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":0.5,"low":0.0,"high":1.0,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":true,"value":0.5,"low":0.01663933012686423,"high":0.9833606698731359,"message":""},{"statistic":"repeats","passed":true,"value":0.368421,"low":0,"high":1.0,"message":""}]'),
	(1, 'items[*]', 1, 20, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}', '[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""}]'),
	(1, 'items[*].qty', 1, 20, 0, 6, 0, 5, 3.15, 3, 1.725200217213551, 1.5, '[0,2,1,5,0,3,2,7,0]', '{"5":7,"2":5,"3":3,"4":2,"0":2,"1":1}', '[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":true,"value":0.05,"low":0.0,"high":0.8099390302641032,"message":""},{"statistic":"repeats","passed":true,"value":0.105263,"low":0,"high":0.7280753352015942,"message":""}]'),
	(2, 'channel', 1, 20, 0, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"shop":12,"web":8}', '[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":true,"value":0.4,"low":0.041295450766776,"high":0.9970793020504267,"message":""},{"statistic":"repeats","passed":true,"value":0.315789,"low":0,"high":0.9917682508245717,"message":""}]'),
	(2, 'country', 1, 20, 0, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"DE":11,"FR":9}', '[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":true,"value":0.55,"low":0.03185379015719054,"high":0.9937293783876113,"message":""},{"statistic":"repeats","passed":true,"value":0.421053,"low":0,"high":0.9720886542531681,"message":""}]'),
	(2, 'total', 0.625, 20, 0, 16, 1620, 2320, 1928, 1960, 198.45720737200435, 140, '[0,0,0,0,0,0,0,0,20]', '{}', '[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"repeats","passed":true,"value":0.0,"low":0,"high":0.5717553451609599,"message":""},{"statistic":"mean","passed":false,"value":1928.0,"low":-160.6684008394752,"high":360.11840083947516,"message":"the mean rose from 99.72 to 1,928"},{"statistic":"median","passed":true,"value":1960.0,"low":null,"high":null,"message":""},{"statistic":"spread","passed":true,"value":147.83505154639175,"low":0,"high":196.1565233307402,"message":""},{"statistic":"histogram","passed":false,"value":1.0,"low":0,"high":0.6660442028980399,"message":"the histogram has changed: 0% of the values are at most 117 (usually 100%)"},{"statistic":"range","passed":false,"value":1.0,"low":0,"high":0.3459319788219805,"message":"100% of the values lie outside the usual 76 to 122"}]'),
	(2, 'email', 1, 20, 0, 20, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}', '[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"key","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""}]'),
	(2, 'items', 1, 20, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}', '[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"length","passed":true,"value":1.0,"low":0.9,"high":1.1,"message":""}]'),
	(2, 'region', 1, 20, 0, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{"Centre":11,"West":9}', '[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":true,"value":0.55,"low":0.03185379015719054,"high":0.9937293783876113,"message":""},{"statistic":"repeats","passed":true,"value":0.421053,"low":0,"high":0.9720886542531681,"message":""}]'),
	(2, 'postage', 0.8, 20, 0, 1, 0, 0, 0, 0, 0, 0, '[0,20,0,0,0,0,0,0,0]', '{"0":20}', '[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.0,"high":1.0,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":false,"value":1.0,"low":0.01663933012686423,"high":0.9833606698731359,"message":"100% of the values are \"0\" (usually 50%)"},{"statistic":"repeats","passed":true,"value":1.0,"low":0,"high":1.0,"message":""}]'),
	(2, 'items[*]', 1, 20, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '{}', '[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""}]'),
	(2, 'items[*].qty', 1, 20, 0, 6, 0, 5, 2.6, 3, 1.6026294183720637, 1, '[0,2,4,3,0,5,3,3,0]', '{"3":5,"1":4,"4":3,"2":3,"5":3,"0":2}', '[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":true,"value":0.1,"low":0.0,"high":0.6876837277446742,"message":""},{"statistic":"repeats","passed":true,"value":0.210526,"low":0,"high":0.7280753352015942,"message":""}]');
INSERT INTO public.profile_watches VALUES
	('feed', 'good', 3, '{"0":80}', '["values postage","values total"]');
INSERT INTO public.profile_windows VALUES
	(1, 'feed', 2, '', 4, '2024-03-01 12:40:00+00', '2024-03-01 12:59:00+00', '2026-12-25 10:45:33.050982+00', 20, 0, 1, false),
	(2, 'feed', 3, '', 4, '2024-03-01 13:00:00+00', '2024-03-01 13:19:00+00', '2026-12-25 10:45:33.084398+00', 20, 0, 0.9361111111111112, true);
INSERT INTO public.record_counts VALUES
	(3600, '2024-03-01 12:00:00+00', 7571412580741862736, 5, 'PASS', 51, 0),
	(86400, '2024-03-01 00:00:00+00', 7571412580741862736, 5, 'PASS', 60, 0),
	(3600, '2024-03-01 12:00:00+00', 7571412580741862736, 5, 'FAIL', 9, 0),
	(86400, '2024-03-01 00:00:00+00', 7571412580741862736, 5, 'FAIL', 13, 0),
	(3600, '2024-03-01 13:00:00+00', 7571412580741862736, 5, 'WARN', 17, 0),
	(86400, '2024-03-01 00:00:00+00', 7571412580741862736, 5, 'WARN', 17, 0),
	(3600, '2024-03-01 13:00:00+00', 7571412580741862736, 5, 'FAIL', 4, 0),
	(3600, '2024-03-01 13:00:00+00', 7571412580741862736, 5, 'PASS', 9, 0);
INSERT INTO public.records VALUES
	(1, '2024-03-01 12:01:00+00', 7571412580741862736, 0, 1, 5, 1188071263707604335, 2415451715436010811, 'FAIL', false, NULL, 'key-1', '["\"WEB\"","0 is too few"]', '{"channel":"web","country":"FR","total":110,"email":"***","items":[{"qty":0}],"region":"West","postage":0.00}'),
	(2, '2024-03-01 12:03:00+00', 7571412580741862736, 0, 3, 5, 1188071263707604335, 9081916384165284298, 'FAIL', false, NULL, 'key-3', '["\"WEB\"","*** is no address"]', '{"channel":"web","country":"DE","total":104,"email":"***","items":[{"qty":4}],"region":"Centre","postage":0.00}'),
	(3, '2024-03-01 12:11:00+00', 7571412580741862736, 0, 11, 5, 1188071263707604335, 2415451715436010811, 'FAIL', false, NULL, 'key-11', '["\"WEB\"","0 is too few"]', '{"channel":"web","country":"DE","total":106,"email":"***","items":[{"qty":0}],"region":"Centre","postage":0.00}'),
	(4, '2024-03-01 12:21:00+00', 7571412580741862736, 0, 21, 5, 1188071263707604335, 6872726720057401377, 'FAIL', false, NULL, 'key-21', '["\"WEB\"","0 is too few"]', '{"channel":"web","country":"DE","total":99,"email":"***","items":[{"qty":0}],"region":"Centre","postage":4.50}'),
	(5, '2024-03-01 12:28:00+00', 7571412580741862736, 0, 28, 5, 1188071263707604335, 9081916384165284298, 'FAIL', false, NULL, 'key-28', '["\"WEB\"","*** is no address"]', '{"channel":"web","country":"FR","total":116,"email":"***","items":[{"qty":5}],"region":"West","postage":0.00}'),
	(6, '2024-03-01 12:31:00+00', 7571412580741862736, 0, 31, 5, 2436567145162181184, 5812576303216285430, 'FAIL', false, NULL, 'key-31', '["0 is too few"]', '{"channel":"shop","country":"FR","total":109,"email":"***","items":[{"qty":0}],"region":"West","postage":0.00}'),
	(7, '2024-03-01 12:41:00+00', 7571412580741862736, 0, 41, 5, 1188071263707604335, 2661901556465555865, 'FAIL', false, NULL, 'key-41', '["0 is too few"]', '{"channel":"web","country":"DE","total":99,"email":"***","items":[{"qty":0}],"region":"Centre","postage":4.50}'),
	(8, '2024-03-01 12:51:00+00', 7571412580741862736, 0, 51, 5, 1188071263707604335, 2661901556465555865, 'FAIL', false, NULL, 'key-51', '["0 is too few"]', '{"channel":"web","country":"DE","total":83,"email":"***","items":[{"qty":0}],"region":"Centre","postage":4.50}'),
	(9, '2024-03-01 12:53:00+00', 7571412580741862736, 0, 53, 5, 1188071263707604335, 9081916384165284298, 'FAIL', false, NULL, 'key-53', '["\"WEB\"","*** is no address"]', '{"channel":"web","country":"DE","total":106,"email":"***","items":[{"qty":5}],"region":"Centre","postage":0.00}'),
	(10, '2024-03-01 13:00:00+00', 7571412580741862736, 0, 60, 5, 2436567145162181184, 6376951843311325362, 'WARN', false, NULL, 'key-60', '[]', '{"channel":"shop","country":"FR","total":1620,"email":"***","items":[{"qty":3}],"region":"West","postage":0.00}'),
	(11, '2024-03-01 13:01:00+00', 7571412580741862736, 0, 61, 5, 2436567145162181184, 1793007904000504230, 'FAIL', false, NULL, 'key-61', '["0 is too few"]', '{"channel":"shop","country":"FR","total":1960,"email":"***","items":[{"qty":0}],"region":"West","postage":0.00}'),
	(12, '2024-03-01 13:02:00+00', 7571412580741862736, 0, 62, 5, 1188071263707604335, 6376951843311325362, 'WARN', false, NULL, 'key-62', '[]', '{"channel":"web","country":"DE","total":1840,"email":"***","items":[{"qty":3}],"region":"Centre","postage":0.00}'),
	(13, '2024-03-01 13:03:00+00', 7571412580741862736, 0, 63, 5, 2436567145162181184, 6376951843311325362, 'WARN', false, NULL, 'key-63', '[]', '{"channel":"shop","country":"DE","total":2020,"email":"***","items":[{"qty":4}],"region":"Centre","postage":0.00}'),
	(14, '2024-03-01 13:04:00+00', 7571412580741862736, 0, 64, 5, 1188071263707604335, 6376951843311325362, 'WARN', false, NULL, 'key-64', '[]', '{"channel":"web","country":"FR","total":1720,"email":"***","items":[{"qty":4}],"region":"West","postage":0.00}'),
	(15, '2024-03-01 13:05:00+00', 7571412580741862736, 0, 65, 5, 2436567145162181184, 6376951843311325362, 'WARN', false, NULL, 'key-65', '[]', '{"channel":"shop","country":"FR","total":2280,"email":"***","items":[{"qty":4}],"region":"West","postage":0.00}'),
	(16, '2024-03-01 13:06:00+00', 7571412580741862736, 0, 66, 5, 2436567145162181184, 6376951843311325362, 'WARN', false, NULL, 'key-66', '[]', '{"channel":"shop","country":"DE","total":1680,"email":"***","items":[{"qty":1}],"region":"Centre","postage":0.00}'),
	(17, '2024-03-01 13:07:00+00', 7571412580741862736, 0, 67, 5, 1188071263707604335, 6376951843311325362, 'WARN', false, NULL, 'key-67', '[]', '{"channel":"web","country":"DE","total":1800,"email":"***","items":[{"qty":2}],"region":"Centre","postage":0.00}'),
	(18, '2024-03-01 13:08:00+00', 7571412580741862736, 0, 68, 5, 2436567145162181184, 6376951843311325362, 'WARN', false, NULL, 'key-68', '[]', '{"channel":"shop","country":"DE","total":1940,"email":"***","items":[{"qty":3}],"region":"Centre","postage":0.00}'),
	(19, '2024-03-01 13:09:00+00', 7571412580741862736, 0, 69, 5, 2436567145162181184, 6376951843311325362, 'WARN', false, NULL, 'key-69', '[]', '{"channel":"shop","country":"FR","total":2060,"email":"***","items":[{"qty":3}],"region":"West","postage":0.00}'),
	(20, '2024-03-01 13:10:00+00', 7571412580741862736, 0, 70, 5, 1188071263707604335, 3124154945812077035, 'WARN', false, NULL, 'key-0', '["\"WEB\""]', '{"channel":"web","country":"DE","total":1960,"email":"***","items":[{"qty":2}],"region":"Centre","postage":0.00}'),
	(21, '2024-03-01 13:11:00+00', 7571412580741862736, 0, 71, 5, 2436567145162181184, 1793007904000504230, 'FAIL', false, NULL, 'key-1', '["0 is too few"]', '{"channel":"shop","country":"FR","total":1760,"email":"***","items":[{"qty":0}],"region":"West","postage":0.00}'),
	(22, '2024-03-01 13:12:00+00', 7571412580741862736, 0, 72, 5, 2436567145162181184, 6376951843311325362, 'WARN', false, NULL, 'key-2', '[]', '{"channel":"shop","country":"DE","total":2000,"email":"***","items":[{"qty":1}],"region":"Centre","postage":0.00}'),
	(23, '2024-03-01 13:13:00+00', 7571412580741862736, 0, 73, 5, 1188071263707604335, 3124154945812077035, 'WARN', false, NULL, 'key-3', '["\"WEB\""]', '{"channel":"web","country":"DE","total":2080,"email":"***","items":[{"qty":2}],"region":"Centre","postage":0.00}'),
	(24, '2024-03-01 13:14:00+00', 7571412580741862736, 0, 74, 5, 1188071263707604335, 6376951843311325362, 'WARN', false, NULL, 'key-4', '[]', '{"channel":"web","country":"FR","total":1740,"email":"***","items":[{"qty":5}],"region":"West","postage":0.00}'),
	(25, '2024-03-01 13:15:00+00', 7571412580741862736, 0, 75, 5, 2436567145162181184, 6376951843311325362, 'WARN', false, NULL, 'key-5', '[]', '{"channel":"shop","country":"FR","total":1680,"email":"***","items":[{"qty":5}],"region":"West","postage":0.00}'),
	(26, '2024-03-01 13:16:00+00', 7571412580741862736, 0, 76, 5, 2436567145162181184, 6376951843311325362, 'WARN', false, NULL, 'key-6', '[]', '{"channel":"shop","country":"DE","total":2320,"email":"***","items":[{"qty":1}],"region":"Centre","postage":0.00}'),
	(27, '2024-03-01 13:17:00+00', 7571412580741862736, 0, 77, 5, 1188071263707604335, 3124154945812077035, 'WARN', false, NULL, 'key-7', '["\"WEB\""]', '{"channel":"web","country":"FR","total":1960,"email":"***","items":[{"qty":5}],"region":"West","postage":0.00}'),
	(28, '2024-03-01 13:18:00+00', 7571412580741862736, 0, 78, 5, 2436567145162181184, 103155033078059931, 'FAIL', false, NULL, 'key-8', '["*** is no address"]', '{"channel":"shop","country":"DE","total":2180,"email":"***","items":[{"qty":3}],"region":"Centre","postage":0.00}'),
	(29, '2024-03-01 13:19:00+00', 7571412580741862736, 0, 79, 5, 1188071263707604335, 6376951843311325362, 'WARN', false, NULL, 'key-9', '[]', '{"channel":"web","country":"DE","total":1960,"email":"***","items":[{"qty":1}],"region":"Centre","postage":0.00}'),
	(30, '2024-03-01 13:21:00+00', 7571412580741862736, 0, 81, 5, 1188071263707604335, 2661901556465555865, 'FAIL', false, NULL, 'key-11', '["0 is too few"]', '{"channel":"web","country":"DE","total":92,"email":"***","items":[{"qty":0}],"region":"Centre","postage":4.50}');
INSERT INTO public.rule_counts VALUES
	(3600, '2024-03-01 12:00:00+00', 7571412580741862736, 5, 5459832080667679591, 'PASS', 60),
	(86400, '2024-03-01 00:00:00+00', 7571412580741862736, 5, 5459832080667679591, 'PASS', 90),
	(3600, '2024-03-01 12:00:00+00', 7571412580741862736, 5, 2950772436597746273, 'PASS', 60),
	(86400, '2024-03-01 00:00:00+00', 7571412580741862736, 5, 2950772436597746273, 'PASS', 90),
	(3600, '2024-03-01 12:00:00+00', 7571412580741862736, 5, 2008716828757237864, 'PASS', 60),
	(86400, '2024-03-01 00:00:00+00', 7571412580741862736, 5, 2008716828757237864, 'PASS', 90),
	(3600, '2024-03-01 12:00:00+00', 7571412580741862736, 5, 2968371171168200048, 'PASS', 60),
	(86400, '2024-03-01 00:00:00+00', 7571412580741862736, 5, 2968371171168200048, 'PASS', 70),
	(3600, '2024-03-01 12:00:00+00', 7571412580741862736, 5, 8230528730103732720, 'PASS', 57),
	(86400, '2024-03-01 00:00:00+00', 7571412580741862736, 5, 8230528730103732720, 'PASS', 86),
	(3600, '2024-03-01 12:00:00+00', 7571412580741862736, 5, 7638149204256572971, 'PASS', 60),
	(86400, '2024-03-01 00:00:00+00', 7571412580741862736, 5, 7638149204256572971, 'PASS', 90),
	(3600, '2024-03-01 12:00:00+00', 7571412580741862736, 5, 4199980519420411622, 'PASS', 54),
	(86400, '2024-03-01 00:00:00+00', 7571412580741862736, 5, 4199980519420411622, 'PASS', 81),
	(3600, '2024-03-01 12:00:00+00', 7571412580741862736, 5, 4199980519420411622, 'FAIL', 6),
	(86400, '2024-03-01 00:00:00+00', 7571412580741862736, 5, 4199980519420411622, 'FAIL', 9),
	(3600, '2024-03-01 12:00:00+00', 7571412580741862736, 5, 8230528730103732720, 'FAIL', 3),
	(86400, '2024-03-01 00:00:00+00', 7571412580741862736, 5, 8230528730103732720, 'FAIL', 4),
	(3600, '2024-03-01 13:00:00+00', 7571412580741862736, 5, 5459832080667679591, 'PASS', 30),
	(3600, '2024-03-01 13:00:00+00', 7571412580741862736, 5, 2950772436597746273, 'PASS', 30),
	(3600, '2024-03-01 13:00:00+00', 7571412580741862736, 5, 2008716828757237864, 'PASS', 30),
	(3600, '2024-03-01 13:00:00+00', 7571412580741862736, 5, 2968371171168200048, 'WARN', 20),
	(86400, '2024-03-01 00:00:00+00', 7571412580741862736, 5, 2968371171168200048, 'WARN', 20),
	(3600, '2024-03-01 13:00:00+00', 7571412580741862736, 5, 8230528730103732720, 'PASS', 29),
	(3600, '2024-03-01 13:00:00+00', 7571412580741862736, 5, 7638149204256572971, 'PASS', 30),
	(3600, '2024-03-01 13:00:00+00', 7571412580741862736, 5, 4199980519420411622, 'PASS', 27),
	(3600, '2024-03-01 13:00:00+00', 7571412580741862736, 5, 4199980519420411622, 'FAIL', 3),
	(3600, '2024-03-01 13:00:00+00', 7571412580741862736, 5, 8230528730103732720, 'FAIL', 1),
	(3600, '2024-03-01 13:00:00+00', 7571412580741862736, 5, 2968371171168200048, 'PASS', 10);
INSERT INTO public.rule_versions VALUES
	(5, 5459832080667679591, 'standardise', 'FAIL', NULL, '[]'),
	(5, 2950772436597746273, 'standardise', 'FAIL', NULL, '[]'),
	(5, 2008716828757237864, 'standardise', 'FAIL', NULL, '[]'),
	(5, 2968371171168200048, 'validate', 'WARN', NULL, '["money"]'),
	(5, 8230528730103732720, 'validate', 'FAIL', NULL, '[]'),
	(5, 3284635079227912131, 'validate', 'FAIL', 'Something was ordered.', '[]'),
	(5, 7638149204256572971, 'validate', 'FAIL', 'Something was ordered.', '[]'),
	(5, 4199980519420411622, 'validate', 'FAIL', 'Something was ordered.', '[]');
INSERT INTO public.rules VALUES
	(5459832080667679591, 'orders', 'channel-case'),
	(2950772436597746273, 'orders', 'region'),
	(2008716828757237864, 'orders', 'postage'),
	(2968371171168200048, 'orders', 'total'),
	(8230528730103732720, 'orders', 'email'),
	(3284635079227912131, 'orders', 'quantity'),
	(7638149204256572971, 'orders', 'quantity/given'),
	(4199980519420411622, 'orders', 'quantity/positive');
INSERT INTO public.scores VALUES
	('check', 'phones', '', 'f3ae9f114af4', '2026-12-25 10:45:29.385+00', 3, 4, false),
	('check', 'mix', '', '80bbae865117', '2026-12-25 10:45:29.853+00', 1, 1, false),
	('check', 'revenue', '{"day":"2024-02-10"}', 'ececcc77a849', '2026-12-25 10:45:29.897+00', 1, 1, true),
	('check', 'revenue', '{"day":"2024-02-11"}', 'ececcc77a849', '2026-12-25 10:45:29.91+00', 1, 1, true),
	('profile', 'feed', '', '72e630c4c23e', '2026-12-25 10:45:33.084398+00', 0.9361111111111112, 1, false);
INSERT INTO public.segments VALUES
	(1188071263707604335, 'channel', 'web'),
	(2436567145162181184, 'channel', 'shop');
INSERT INTO public.streams VALUES
	(7571412580741862736, 'orders', 'raw');
INSERT INTO public.violation_counts VALUES
	('', 3600, '2024-03-01 12:00:00+00', 4199980519420411622, 7571412580741862736, 'FAIL', '', 6, 6),
	('', 86400, '2024-03-01 00:00:00+00', 4199980519420411622, 7571412580741862736, 'FAIL', '', 9, 9),
	('channel', 3600, '2024-03-01 12:00:00+00', 4199980519420411622, 7571412580741862736, 'FAIL', 'web', 5, 5),
	('channel', 86400, '2024-03-01 00:00:00+00', 4199980519420411622, 7571412580741862736, 'FAIL', 'web', 6, 6),
	('', 3600, '2024-03-01 12:00:00+00', 8230528730103732720, 7571412580741862736, 'FAIL', '', 3, 3),
	('', 86400, '2024-03-01 00:00:00+00', 8230528730103732720, 7571412580741862736, 'FAIL', '', 4, 4),
	('channel', 3600, '2024-03-01 12:00:00+00', 8230528730103732720, 7571412580741862736, 'FAIL', 'web', 3, 3),
	('channel', 86400, '2024-03-01 00:00:00+00', 8230528730103732720, 7571412580741862736, 'FAIL', 'web', 3, 3),
	('channel', 3600, '2024-03-01 12:00:00+00', 4199980519420411622, 7571412580741862736, 'FAIL', 'shop', 1, 1),
	('channel', 86400, '2024-03-01 00:00:00+00', 4199980519420411622, 7571412580741862736, 'FAIL', 'shop', 3, 3),
	('', 3600, '2024-03-01 13:00:00+00', 2968371171168200048, 7571412580741862736, 'WARN', '', 20, 20),
	('', 86400, '2024-03-01 00:00:00+00', 2968371171168200048, 7571412580741862736, 'WARN', '', 20, 20),
	('channel', 3600, '2024-03-01 13:00:00+00', 2968371171168200048, 7571412580741862736, 'WARN', 'shop', 12, 12),
	('channel', 86400, '2024-03-01 00:00:00+00', 2968371171168200048, 7571412580741862736, 'WARN', 'shop', 12, 12),
	('', 3600, '2024-03-01 13:00:00+00', 4199980519420411622, 7571412580741862736, 'FAIL', '', 3, 3),
	('channel', 3600, '2024-03-01 13:00:00+00', 4199980519420411622, 7571412580741862736, 'FAIL', 'shop', 2, 2),
	('channel', 3600, '2024-03-01 13:00:00+00', 2968371171168200048, 7571412580741862736, 'WARN', 'web', 8, 8),
	('channel', 86400, '2024-03-01 00:00:00+00', 2968371171168200048, 7571412580741862736, 'WARN', 'web', 8, 8),
	('', 3600, '2024-03-01 13:00:00+00', 8230528730103732720, 7571412580741862736, 'FAIL', '', 1, 1),
	('channel', 3600, '2024-03-01 13:00:00+00', 8230528730103732720, 7571412580741862736, 'FAIL', 'shop', 1, 1),
	('channel', 86400, '2024-03-01 00:00:00+00', 8230528730103732720, 7571412580741862736, 'FAIL', 'shop', 1, 1),
	('channel', 3600, '2024-03-01 13:00:00+00', 4199980519420411622, 7571412580741862736, 'FAIL', 'web', 1, 1);
INSERT INTO public.violations VALUES
	(1, 6, '2024-03-01 12:01:00+00', 7571412580741862736, 4199980519420411622, 1188071263707604335, 'FAIL', '$.items[0].qty', '0 is too few'),
	(2, 4, '2024-03-01 12:03:00+00', 7571412580741862736, 8230528730103732720, 1188071263707604335, 'FAIL', '$.email', '*** is no address'),
	(3, 6, '2024-03-01 12:11:00+00', 7571412580741862736, 4199980519420411622, 1188071263707604335, 'FAIL', '$.items[0].qty', '0 is too few'),
	(4, 6, '2024-03-01 12:21:00+00', 7571412580741862736, 4199980519420411622, 1188071263707604335, 'FAIL', '$.items[0].qty', '0 is too few'),
	(5, 4, '2024-03-01 12:28:00+00', 7571412580741862736, 8230528730103732720, 1188071263707604335, 'FAIL', '$.email', '*** is no address'),
	(6, 6, '2024-03-01 12:31:00+00', 7571412580741862736, 4199980519420411622, 2436567145162181184, 'FAIL', '$.items[0].qty', '0 is too few'),
	(7, 6, '2024-03-01 12:41:00+00', 7571412580741862736, 4199980519420411622, 1188071263707604335, 'FAIL', '$.items[0].qty', '0 is too few'),
	(8, 6, '2024-03-01 12:51:00+00', 7571412580741862736, 4199980519420411622, 1188071263707604335, 'FAIL', '$.items[0].qty', '0 is too few'),
	(9, 4, '2024-03-01 12:53:00+00', 7571412580741862736, 8230528730103732720, 1188071263707604335, 'FAIL', '$.email', '*** is no address'),
	(10, 3, '2024-03-01 13:00:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL),
	(11, 3, '2024-03-01 13:01:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL),
	(11, 6, '2024-03-01 13:01:00+00', 7571412580741862736, 4199980519420411622, 2436567145162181184, 'FAIL', '$.items[0].qty', '0 is too few'),
	(12, 3, '2024-03-01 13:02:00+00', 7571412580741862736, 2968371171168200048, 1188071263707604335, 'WARN', '$.total', NULL),
	(13, 3, '2024-03-01 13:03:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL),
	(14, 3, '2024-03-01 13:04:00+00', 7571412580741862736, 2968371171168200048, 1188071263707604335, 'WARN', '$.total', NULL),
	(15, 3, '2024-03-01 13:05:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL),
	(16, 3, '2024-03-01 13:06:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL),
	(17, 3, '2024-03-01 13:07:00+00', 7571412580741862736, 2968371171168200048, 1188071263707604335, 'WARN', '$.total', NULL),
	(18, 3, '2024-03-01 13:08:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL),
	(19, 3, '2024-03-01 13:09:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL),
	(20, 3, '2024-03-01 13:10:00+00', 7571412580741862736, 2968371171168200048, 1188071263707604335, 'WARN', '$.total', NULL),
	(21, 3, '2024-03-01 13:11:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL),
	(21, 6, '2024-03-01 13:11:00+00', 7571412580741862736, 4199980519420411622, 2436567145162181184, 'FAIL', '$.items[0].qty', '0 is too few'),
	(22, 3, '2024-03-01 13:12:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL),
	(23, 3, '2024-03-01 13:13:00+00', 7571412580741862736, 2968371171168200048, 1188071263707604335, 'WARN', '$.total', NULL),
	(24, 3, '2024-03-01 13:14:00+00', 7571412580741862736, 2968371171168200048, 1188071263707604335, 'WARN', '$.total', NULL),
	(25, 3, '2024-03-01 13:15:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL),
	(26, 3, '2024-03-01 13:16:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL),
	(27, 3, '2024-03-01 13:17:00+00', 7571412580741862736, 2968371171168200048, 1188071263707604335, 'WARN', '$.total', NULL),
	(28, 3, '2024-03-01 13:18:00+00', 7571412580741862736, 2968371171168200048, 2436567145162181184, 'WARN', '$.total', NULL),
	(28, 4, '2024-03-01 13:18:00+00', 7571412580741862736, 8230528730103732720, 2436567145162181184, 'FAIL', '$.email', '*** is no address'),
	(29, 3, '2024-03-01 13:19:00+00', 7571412580741862736, 2968371171168200048, 1188071263707604335, 'WARN', '$.total', NULL),
	(30, 6, '2024-03-01 13:21:00+00', 7571412580741862736, 4199980519420411622, 1188071263707604335, 'FAIL', '$.items[0].qty', '0 is too few');
SELECT pg_catalog.setval('public.check_runs_id_seq', 4, true);
SELECT pg_catalog.setval('public.console_attempts_id_seq', 1, true);
SELECT pg_catalog.setval('public.console_revisions_id_seq', 2, true);
SELECT pg_catalog.setval('public.definitions_id_seq', 6, true);
SELECT pg_catalog.setval('public.profile_windows_id_seq', 2, true);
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
ALTER TABLE ONLY public.console_attempts
    ADD CONSTRAINT console_attempts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.console_keys
    ADD CONSTRAINT console_keys_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.console_revisions
    ADD CONSTRAINT console_revisions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.console_users
    ADD CONSTRAINT console_users_pkey PRIMARY KEY (name);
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
CREATE INDEX console_revisions_by_file ON public.console_revisions USING btree (kind, file, id);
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
ALTER TABLE ONLY public.console_keys
    ADD CONSTRAINT console_keys_user_name_fkey FOREIGN KEY (user_name) REFERENCES public.console_users(name) ON DELETE CASCADE;
ALTER TABLE ONLY public.profile_references
    ADD CONSTRAINT profile_references_definition_id_fkey FOREIGN KEY (definition_id) REFERENCES public.definitions(id);
ALTER TABLE ONLY public.profile_statistics
    ADD CONSTRAINT profile_statistics_window_id_fkey FOREIGN KEY (window_id) REFERENCES public.profile_windows(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.profile_windows
    ADD CONSTRAINT profile_windows_definition_id_fkey FOREIGN KEY (definition_id) REFERENCES public.definitions(id);
