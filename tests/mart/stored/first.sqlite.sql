-- A mart as the first release wrote it. Every later release must open it whole, so this file never changes.
BEGIN TRANSACTION;
CREATE TABLE check_fits (
	check_name TEXT NOT NULL,
	subject TEXT NOT NULL,
	time DATETIME NOT NULL,
	model TEXT NOT NULL,
	PRIMARY KEY (check_name, subject)
);
CREATE TABLE check_residuals (
	check_name TEXT NOT NULL,
	series TEXT NOT NULL,
	day DATE NOT NULL,
	value DOUBLE NOT NULL,
	residual DOUBLE NOT NULL,
	PRIMARY KEY (check_name, series, day)
);
CREATE TABLE check_results (
	run_id INTEGER NOT NULL,
	number INTEGER NOT NULL,
	dimensions TEXT NOT NULL,
	value DOUBLE,
	base1 DOUBLE,
	base2 DOUBLE,
	status TEXT NOT NULL,
	low DOUBLE,
	high DOUBLE,
	limits TEXT NOT NULL,
	PRIMARY KEY (run_id, number),
	FOREIGN KEY(run_id) REFERENCES check_runs (id) ON DELETE CASCADE
);
CREATE TABLE check_runs (
	id INTEGER NOT NULL,
	definition_id INTEGER NOT NULL,
	check_name TEXT NOT NULL,
	group_name TEXT NOT NULL,
	cause TEXT NOT NULL,
	occasion TEXT NOT NULL,
	started DATETIME NOT NULL,
	finished DATETIME NOT NULL,
	parameters TEXT NOT NULL,
	day DATE,
	status TEXT NOT NULL,
	error TEXT,
	passed BIGINT NOT NULL,
	warned BIGINT NOT NULL,
	failed BIGINT NOT NULL,
	skipped BIGINT NOT NULL,
	base_names TEXT NOT NULL,
	digest TEXT NOT NULL,
	is_replaced BOOLEAN NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(definition_id) REFERENCES definitions (id)
);
CREATE TABLE check_schedules (
	group_name TEXT NOT NULL,
	done_until DATETIME NOT NULL,
	PRIMARY KEY (group_name)
);
CREATE TABLE current_counts (
	attribute TEXT NOT NULL,
	rule_id BIGINT NOT NULL,
	stream_id BIGINT NOT NULL,
	status TEXT NOT NULL,
	value TEXT NOT NULL,
	violations BIGINT NOT NULL,
	records BIGINT NOT NULL,
	PRIMARY KEY (attribute, rule_id, stream_id, status, value)
);
INSERT INTO "current_counts" VALUES('',3284635079227912131,7571412580741862736,'FAIL','',1,1);
INSERT INTO "current_counts" VALUES('channel',3284635079227912131,7571412580741862736,'FAIL','web',1,1);
INSERT INTO "current_counts" VALUES('',8230528730103732720,7571412580741862736,'FAIL','',1,1);
INSERT INTO "current_counts" VALUES('channel',8230528730103732720,7571412580741862736,'FAIL','web',1,1);
INSERT INTO "current_counts" VALUES('',0,7571412580741862736,'FAIL','',2,1);
INSERT INTO "current_counts" VALUES('channel',0,7571412580741862736,'FAIL','web',2,1);
INSERT INTO "current_counts" VALUES('',491564634725917249,7571412580741862736,'WARN','',1,1);
INSERT INTO "current_counts" VALUES('channel',491564634725917249,7571412580741862736,'WARN','app',1,1);
INSERT INTO "current_counts" VALUES('',0,7571412580741862736,'WARN','',1,1);
INSERT INTO "current_counts" VALUES('channel',0,7571412580741862736,'WARN','app',1,1);
INSERT INTO "current_counts" VALUES('',0,7571412580741862736,'PASS','',0,1);
INSERT INTO "current_counts" VALUES('channel',0,7571412580741862736,'PASS','web',0,1);
CREATE TABLE current_violations (
	record_id BIGINT NOT NULL,
	number INTEGER NOT NULL,
	time DATETIME NOT NULL,
	stream_id BIGINT NOT NULL,
	rule_id BIGINT NOT NULL,
	segment_id BIGINT NOT NULL,
	status TEXT NOT NULL,
	path TEXT NOT NULL,
	message TEXT,
	key_id BIGINT NOT NULL,
	PRIMARY KEY (record_id, number)
);
INSERT INTO "current_violations" VALUES(1,1,'2025-01-06 09:30:00.000000',7571412580741862736,3284635079227912131,1188071263707604335,'FAIL','$.qty','0 is too few',3778722787477251391);
INSERT INTO "current_violations" VALUES(1,4,'2025-01-06 09:30:00.000000',7571412580741862736,8230528730103732720,1188071263707604335,'FAIL','$.customer.email','*** is no address',3778722787477251391);
INSERT INTO "current_violations" VALUES(2,2,'2025-01-06 09:30:00.000000',7571412580741862736,491564634725917249,3069432355602839697,'WARN','$.note',NULL,6215299654739779396);
CREATE TABLE definitions (
	id INTEGER NOT NULL,
	kind TEXT NOT NULL,
	name TEXT NOT NULL,
	version TEXT NOT NULL,
	first_seen DATETIME NOT NULL,
	content TEXT NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT definitions_version UNIQUE (kind, name, version)
);
INSERT INTO "definitions" VALUES(1,'ruleset','orders','fc2a71ddcfe2','2025-01-06 09:30:00.000000','{"format":1,"ruleset":"orders","description":null,"declared_sensitive":["$.customer.email"],"types":{},"lookups":{},"stages":[{"name":"standardise","rules":[{"name":"channel-case","field":"channel","severity":"FAIL","set":"lower ( channel )"}]},{"name":"validate","rules":[{"name":"quantity","description":"Something was ordered.","field":"qty","severity":"FAIL","message":"{qty} is too few","test":"qty > 0"},{"name":"note","tags":["style"],"field":"note","severity":"WARN","test":"len ( note ) < 10"},{"name":"price","each":"items[*]","field":"price","severity":"FAIL","test":"price > 0"},{"name":"email","field":"customer.email","severity":"FAIL","message":"{_value} is no address","test":"is_email ( _value )"}]}],"version":"fc2a71ddcfe2","rules":{"channel-case":{"stage":"standardise","severity":"FAIL","description":null,"tags":[]},"quantity":{"stage":"validate","severity":"FAIL","description":"Something was ordered.","tags":[]},"note":{"stage":"validate","severity":"WARN","description":null,"tags":["style"]},"price":{"stage":"validate","severity":"FAIL","description":null,"tags":[]},"email":{"stage":"validate","severity":"FAIL","description":null,"tags":[]}},"sensitive":["$.customer.email"]}');
INSERT INTO "definitions" VALUES(2,'indicator','nulls','52e66c9d7cc3','2025-01-06 09:30:00.000000','{"format":1,"check":"nulls"}');
CREATE TABLE findings (
	id TEXT NOT NULL,
	kind TEXT NOT NULL,
	name TEXT NOT NULL,
	version TEXT NOT NULL,
	status TEXT NOT NULL,
	time DATETIME NOT NULL,
	message TEXT NOT NULL,
	details TEXT NOT NULL,
	send_after DATETIME,
	delivered TEXT,
	PRIMARY KEY (id)
);
INSERT INTO "findings" VALUES('1','check','nulls','v1','FAIL','2025-01-06 09:30:00.000000','finding 1','{"value":0.5}',NULL,NULL);
INSERT INTO "findings" VALUES('2','check','nulls','v1','FAIL','2025-01-06 09:30:00.000000','finding 2','{"value":0.5}','2025-01-06 09:30:00.000000',NULL);
CREATE TABLE indicator_values (
	indicator TEXT NOT NULL,
	time DATETIME NOT NULL,
	definition_id BIGINT NOT NULL,
	value DOUBLE,
	light TEXT NOT NULL,
	PRIMARY KEY (indicator, time)
);
INSERT INTO "indicator_values" VALUES('nulls','2025-01-06 09:30:00.000000',2,0.9,'red');
CREATE TABLE key_statuses (
	id INTEGER NOT NULL,
	time DATETIME NOT NULL,
	stream_id BIGINT NOT NULL,
	source_partition INTEGER NOT NULL,
	source_offset BIGINT NOT NULL,
	definition_id BIGINT NOT NULL,
	segment_id BIGINT NOT NULL,
	status TEXT,
	is_quarantined BOOLEAN NOT NULL,
	record_key TEXT,
	held TEXT,
	PRIMARY KEY (id)
);
INSERT INTO "key_statuses" VALUES(3310244057614154233,'2025-01-06 09:30:00.000000',7571412580741862736,0,5,0,8997990875754247340,NULL,0,NULL,NULL);
INSERT INTO "key_statuses" VALUES(3778722787477251391,'2025-01-06 09:30:00.000000',7571412580741862736,0,1,1,1188071263707604335,'FAIL',0,'***',NULL);
INSERT INTO "key_statuses" VALUES(6215299654739779396,'2025-01-06 09:30:00.000000',7571412580741862736,0,3,1,3069432355602839697,'WARN',0,'{"id":2}','[[491564634725917249,"$.note",2]]');
INSERT INTO "key_statuses" VALUES(6375965267695681552,'2025-01-06 09:30:00.000000',7571412580741862736,0,4,1,1188071263707604335,'PASS',0,'c',NULL);
CREATE TABLE mart_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT mart_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "mart_version" VALUES('0004');
CREATE TABLE offsets (
	pipeline TEXT NOT NULL,
	topic TEXT NOT NULL,
	partition INTEGER NOT NULL,
	next_offset BIGINT NOT NULL,
	PRIMARY KEY (pipeline, topic, partition)
);
INSERT INTO "offsets" VALUES('orders','good',0,6);
CREATE TABLE outcomes (
	id INTEGER NOT NULL,
	time DATETIME NOT NULL,
	entries TEXT NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "outcomes" VALUES(1602455300911841619,'2025-01-06 00:00:00.000000','[{"rule":"channel-case","path":"$.channel","status":"PASS","was":0},{"rule":"quantity","path":"$.qty","status":"FAIL","message":0},{"rule":"note","path":"$.note","status":"PASS"},{"rule":"price","path":"$.items[0].price","status":"PASS"},{"rule":"email","path":"$.customer.email","status":"FAIL","message":0}]');
INSERT INTO "outcomes" VALUES(5429663598738677164,'2025-01-06 00:00:00.000000','[{"rule":"channel-case","path":"$.channel","status":"PASS"},{"rule":"quantity","path":"$.qty","status":"PASS"},{"rule":"note","path":"$.note","status":"WARN"},{"rule":"price","path":"$.items[0].price","status":"PASS"},{"rule":"email","path":"$.customer.email","status":"SKIP","reason":"null"}]');
CREATE TABLE profile_references (
	name TEXT NOT NULL,
	season TEXT NOT NULL,
	number INTEGER NOT NULL,
	definition_id INTEGER,
	origin TEXT NOT NULL,
	author TEXT,
	time DATETIME NOT NULL,
	PRIMARY KEY (name, season, number),
	FOREIGN KEY(definition_id) REFERENCES definitions (id)
);
CREATE TABLE profile_statistics (
	window_id INTEGER NOT NULL,
	field TEXT NOT NULL,
	conformance DOUBLE NOT NULL,
	size BIGINT NOT NULL,
	nulls BIGINT NOT NULL,
	distinct_values BIGINT NOT NULL,
	minimum DOUBLE,
	maximum DOUBLE,
	mean DOUBLE,
	median DOUBLE,
	stddev DOUBLE,
	mad DOUBLE,
	histogram TEXT,
	frequent TEXT NOT NULL,
	checks TEXT NOT NULL,
	PRIMARY KEY (window_id, field),
	FOREIGN KEY(window_id) REFERENCES profile_windows (id) ON DELETE CASCADE
);
CREATE TABLE profile_watches (
	name TEXT NOT NULL,
	topic TEXT NOT NULL,
	windows BIGINT NOT NULL,
	offsets TEXT NOT NULL,
	reported TEXT NOT NULL,
	PRIMARY KEY (name)
);
CREATE TABLE profile_windows (
	id INTEGER NOT NULL,
	name TEXT NOT NULL,
	number BIGINT NOT NULL,
	season TEXT NOT NULL,
	definition_id INTEGER NOT NULL,
	started DATETIME NOT NULL,
	ended DATETIME NOT NULL,
	stored DATETIME NOT NULL,
	records BIGINT NOT NULL,
	unreadable BIGINT NOT NULL,
	conformance DOUBLE NOT NULL,
	deviates BOOLEAN NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(definition_id) REFERENCES definitions (id)
);
CREATE TABLE record_counts (
	grain INTEGER NOT NULL,
	time DATETIME NOT NULL,
	stream_id BIGINT NOT NULL,
	definition_id BIGINT NOT NULL,
	status TEXT NOT NULL,
	records BIGINT NOT NULL,
	partial_records BIGINT NOT NULL,
	PRIMARY KEY (grain, time, stream_id, definition_id, status)
);
INSERT INTO "record_counts" VALUES(3600,'2025-01-06 08:00:00.000000',7571412580741862736,1,'SKIP',1,0);
INSERT INTO "record_counts" VALUES(86400,'2025-01-06 00:00:00.000000',7571412580741862736,1,'SKIP',1,0);
INSERT INTO "record_counts" VALUES(3600,'2025-01-06 09:00:00.000000',7571412580741862736,1,'FAIL',1,0);
INSERT INTO "record_counts" VALUES(86400,'2025-01-06 00:00:00.000000',7571412580741862736,1,'FAIL',1,0);
INSERT INTO "record_counts" VALUES(3600,'2025-01-06 09:00:00.000000',7571412580741862736,1,'WARN',1,0);
INSERT INTO "record_counts" VALUES(86400,'2025-01-06 00:00:00.000000',7571412580741862736,1,'WARN',1,0);
INSERT INTO "record_counts" VALUES(3600,'2025-01-06 09:00:00.000000',7571412580741862736,1,'PASS',2,0);
INSERT INTO "record_counts" VALUES(86400,'2025-01-06 00:00:00.000000',7571412580741862736,1,'PASS',2,0);
INSERT INTO "record_counts" VALUES(3600,'2025-01-06 09:00:00.000000',7571412580741862736,0,'SKIP',1,0);
INSERT INTO "record_counts" VALUES(86400,'2025-01-06 00:00:00.000000',7571412580741862736,0,'SKIP',1,0);
CREATE TABLE records (
	id INTEGER NOT NULL,
	time DATETIME NOT NULL,
	stream_id BIGINT NOT NULL,
	source_partition INTEGER NOT NULL,
	source_offset BIGINT NOT NULL,
	definition_id BIGINT NOT NULL,
	segment_id BIGINT NOT NULL,
	outcome_id BIGINT NOT NULL,
	status TEXT NOT NULL,
	is_partial BOOLEAN NOT NULL,
	op TEXT,
	record_key TEXT,
	details TEXT NOT NULL,
	content TEXT,
	PRIMARY KEY (id)
);
INSERT INTO "records" VALUES(1,'2025-01-06 09:30:00.000000',7571412580741862736,0,1,1,1188071263707604335,1602455300911841619,'FAIL',0,'insert','***','["\"WEB\"","0 is too few","*** is no address"]','{"channel":"web","qty":0,"note":"fine","items":[{"price":1}],"customer":{"email":"***"}}');
INSERT INTO "records" VALUES(2,'2025-01-06 09:30:00.000000',7571412580741862736,0,2,1,3069432355602839697,5429663598738677164,'WARN',0,'insert','{"id":2}','[]','{"channel":"app","qty":1,"note":"far too long","items":[{"price":1}]}');
CREATE TABLE rule_counts (
	grain INTEGER NOT NULL,
	time DATETIME NOT NULL,
	stream_id BIGINT NOT NULL,
	definition_id BIGINT NOT NULL,
	rule_id BIGINT NOT NULL,
	status TEXT NOT NULL,
	results BIGINT NOT NULL,
	PRIMARY KEY (grain, time, stream_id, definition_id, rule_id, status)
);
INSERT INTO "rule_counts" VALUES(3600,'2025-01-06 09:00:00.000000',7571412580741862736,1,5459832080667679591,'PASS',4);
INSERT INTO "rule_counts" VALUES(86400,'2025-01-06 00:00:00.000000',7571412580741862736,1,5459832080667679591,'PASS',4);
INSERT INTO "rule_counts" VALUES(3600,'2025-01-06 09:00:00.000000',7571412580741862736,1,3284635079227912131,'FAIL',1);
INSERT INTO "rule_counts" VALUES(86400,'2025-01-06 00:00:00.000000',7571412580741862736,1,3284635079227912131,'FAIL',1);
INSERT INTO "rule_counts" VALUES(3600,'2025-01-06 09:00:00.000000',7571412580741862736,1,491564634725917249,'PASS',2);
INSERT INTO "rule_counts" VALUES(86400,'2025-01-06 00:00:00.000000',7571412580741862736,1,491564634725917249,'PASS',2);
INSERT INTO "rule_counts" VALUES(3600,'2025-01-06 09:00:00.000000',7571412580741862736,1,8275155686311202917,'PASS',4);
INSERT INTO "rule_counts" VALUES(86400,'2025-01-06 00:00:00.000000',7571412580741862736,1,8275155686311202917,'PASS',4);
INSERT INTO "rule_counts" VALUES(3600,'2025-01-06 09:00:00.000000',7571412580741862736,1,8230528730103732720,'FAIL',1);
INSERT INTO "rule_counts" VALUES(86400,'2025-01-06 00:00:00.000000',7571412580741862736,1,8230528730103732720,'FAIL',1);
INSERT INTO "rule_counts" VALUES(3600,'2025-01-06 09:00:00.000000',7571412580741862736,1,3284635079227912131,'PASS',3);
INSERT INTO "rule_counts" VALUES(86400,'2025-01-06 00:00:00.000000',7571412580741862736,1,3284635079227912131,'PASS',3);
INSERT INTO "rule_counts" VALUES(3600,'2025-01-06 09:00:00.000000',7571412580741862736,1,491564634725917249,'WARN',1);
INSERT INTO "rule_counts" VALUES(86400,'2025-01-06 00:00:00.000000',7571412580741862736,1,491564634725917249,'WARN',1);
INSERT INTO "rule_counts" VALUES(3600,'2025-01-06 09:00:00.000000',7571412580741862736,1,8230528730103732720,'SKIP',3);
INSERT INTO "rule_counts" VALUES(86400,'2025-01-06 00:00:00.000000',7571412580741862736,1,8230528730103732720,'SKIP',3);
INSERT INTO "rule_counts" VALUES(3600,'2025-01-06 09:00:00.000000',7571412580741862736,1,491564634725917249,'SKIP',1);
INSERT INTO "rule_counts" VALUES(86400,'2025-01-06 00:00:00.000000',7571412580741862736,1,491564634725917249,'SKIP',1);
CREATE TABLE rule_versions (
	definition_id BIGINT NOT NULL,
	rule_id BIGINT NOT NULL,
	stage TEXT,
	severity TEXT,
	description TEXT,
	tags TEXT,
	PRIMARY KEY (definition_id, rule_id)
);
INSERT INTO "rule_versions" VALUES(1,5459832080667679591,'standardise','FAIL',NULL,'[]');
INSERT INTO "rule_versions" VALUES(1,3284635079227912131,'validate','FAIL','Something was ordered.','[]');
INSERT INTO "rule_versions" VALUES(1,491564634725917249,'validate','WARN',NULL,'["style"]');
INSERT INTO "rule_versions" VALUES(1,8275155686311202917,'validate','FAIL',NULL,'[]');
INSERT INTO "rule_versions" VALUES(1,8230528730103732720,'validate','FAIL',NULL,'[]');
CREATE TABLE rules (
	id INTEGER NOT NULL,
	ruleset TEXT NOT NULL,
	name TEXT NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "rules" VALUES(491564634725917249,'orders','note');
INSERT INTO "rules" VALUES(3284635079227912131,'orders','quantity');
INSERT INTO "rules" VALUES(5459832080667679591,'orders','channel-case');
INSERT INTO "rules" VALUES(8230528730103732720,'orders','email');
INSERT INTO "rules" VALUES(8275155686311202917,'orders','price');
CREATE TABLE scores (
	kind TEXT NOT NULL,
	name TEXT NOT NULL,
	period TEXT NOT NULL,
	version TEXT NOT NULL,
	time DATETIME NOT NULL,
	good DOUBLE NOT NULL,
	total DOUBLE NOT NULL,
	incremental BOOLEAN NOT NULL,
	PRIMARY KEY (kind, name, period)
);
INSERT INTO "scores" VALUES('check','nulls','','v1','2025-01-06 09:30:00.000000',9.0,10.0,0);
CREATE TABLE segments (
	id BIGINT NOT NULL,
	attribute TEXT NOT NULL,
	value TEXT NOT NULL,
	PRIMARY KEY (id, attribute)
);
INSERT INTO "segments" VALUES(1188071263707604335,'channel','web');
INSERT INTO "segments" VALUES(3069432355602839697,'channel','app');
CREATE TABLE streams (
	id INTEGER NOT NULL,
	pipeline TEXT NOT NULL,
	topic TEXT NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "streams" VALUES(7571412580741862736,'orders','raw');
CREATE TABLE truncates (
	stream_id BIGINT NOT NULL,
	ruleset TEXT NOT NULL,
	time DATETIME NOT NULL,
	PRIMARY KEY (stream_id, ruleset)
);
INSERT INTO "truncates" VALUES(7571412580741862736,'orders','2025-01-06 08:30:00.000000');
CREATE TABLE violation_counts (
	attribute TEXT NOT NULL,
	grain INTEGER NOT NULL,
	time DATETIME NOT NULL,
	rule_id BIGINT NOT NULL,
	stream_id BIGINT NOT NULL,
	status TEXT NOT NULL,
	value TEXT NOT NULL,
	violations BIGINT NOT NULL,
	records BIGINT NOT NULL,
	PRIMARY KEY (attribute, grain, time, rule_id, stream_id, status, value)
);
INSERT INTO "violation_counts" VALUES('',3600,'2025-01-06 09:00:00.000000',3284635079227912131,7571412580741862736,'FAIL','',1,1);
INSERT INTO "violation_counts" VALUES('',3600,'2025-01-06 09:00:00.000000',8230528730103732720,7571412580741862736,'FAIL','',1,1);
INSERT INTO "violation_counts" VALUES('',86400,'2025-01-06 00:00:00.000000',3284635079227912131,7571412580741862736,'FAIL','',1,1);
INSERT INTO "violation_counts" VALUES('',86400,'2025-01-06 00:00:00.000000',8230528730103732720,7571412580741862736,'FAIL','',1,1);
INSERT INTO "violation_counts" VALUES('channel',3600,'2025-01-06 09:00:00.000000',3284635079227912131,7571412580741862736,'FAIL','web',1,1);
INSERT INTO "violation_counts" VALUES('channel',3600,'2025-01-06 09:00:00.000000',8230528730103732720,7571412580741862736,'FAIL','web',1,1);
INSERT INTO "violation_counts" VALUES('channel',86400,'2025-01-06 00:00:00.000000',3284635079227912131,7571412580741862736,'FAIL','web',1,1);
INSERT INTO "violation_counts" VALUES('channel',86400,'2025-01-06 00:00:00.000000',8230528730103732720,7571412580741862736,'FAIL','web',1,1);
INSERT INTO "violation_counts" VALUES('',3600,'2025-01-06 09:00:00.000000',491564634725917249,7571412580741862736,'WARN','',1,1);
INSERT INTO "violation_counts" VALUES('',86400,'2025-01-06 00:00:00.000000',491564634725917249,7571412580741862736,'WARN','',1,1);
INSERT INTO "violation_counts" VALUES('channel',3600,'2025-01-06 09:00:00.000000',491564634725917249,7571412580741862736,'WARN','app',1,1);
INSERT INTO "violation_counts" VALUES('channel',86400,'2025-01-06 00:00:00.000000',491564634725917249,7571412580741862736,'WARN','app',1,1);
CREATE TABLE violations (
	record_id BIGINT NOT NULL,
	number INTEGER NOT NULL,
	time DATETIME NOT NULL,
	stream_id BIGINT NOT NULL,
	rule_id BIGINT NOT NULL,
	segment_id BIGINT NOT NULL,
	status TEXT NOT NULL,
	path TEXT NOT NULL,
	message TEXT,
	PRIMARY KEY (record_id, number)
);
INSERT INTO "violations" VALUES(1,1,'2025-01-06 09:30:00.000000',7571412580741862736,3284635079227912131,1188071263707604335,'FAIL','$.qty','0 is too few');
INSERT INTO "violations" VALUES(1,4,'2025-01-06 09:30:00.000000',7571412580741862736,8230528730103732720,1188071263707604335,'FAIL','$.customer.email','*** is no address');
INSERT INTO "violations" VALUES(2,2,'2025-01-06 09:30:00.000000',7571412580741862736,491564634725917249,3069432355602839697,'WARN','$.note',NULL);
CREATE INDEX findings_by_time ON findings (time);
CREATE INDEX findings_unsent ON findings (send_after);
CREATE INDEX findings_by_name ON findings (kind, name, time);
CREATE INDEX scores_by_time ON scores (kind, name, time);
CREATE VIEW dim_definition AS SELECT id AS definition_id, kind, name, version, first_seen, content FROM definitions;
CREATE VIEW fact_finding AS
        SELECT f.id AS finding_id, f.time, d.id AS definition_id, f.kind, f.name, f.version, f.status, f.message,
               f.details
        FROM findings f LEFT JOIN definitions d ON d.kind = f.kind AND d.name = f.name AND d.version = f.version;
CREATE INDEX segments_by_value ON segments (attribute, value, id);
CREATE INDEX records_by_time ON records (time);
CREATE INDEX records_by_source ON records (stream_id, source_partition, source_offset);
CREATE INDEX records_by_key ON records (record_key);
CREATE INDEX violations_by_rule ON violations (rule_id, time, record_id, number, stream_id, segment_id, status);
CREATE INDEX violations_by_segment ON violations (segment_id, time);
CREATE INDEX violations_by_time ON violations (time, record_id, number, stream_id, rule_id, segment_id, status);
CREATE INDEX current_violations_by_time ON current_violations (time, record_id, number, stream_id, rule_id, segment_id, status);
CREATE INDEX current_violations_by_segment ON current_violations (segment_id, time);
CREATE INDEX current_violations_by_rule ON current_violations (rule_id, time, record_id, number, stream_id, segment_id, status);
CREATE INDEX current_violations_by_key ON current_violations (key_id);
CREATE VIEW dim_stream AS SELECT id AS stream_id, pipeline, topic FROM streams;
CREATE VIEW dim_rule AS SELECT id AS rule_id, ruleset, name AS rule FROM rules;
CREATE VIEW dim_rule_version AS SELECT definition_id, rule_id, stage, severity, description, tags FROM rule_versions;
CREATE VIEW dim_attribute AS SELECT id AS segment_id, attribute, value FROM segments;
CREATE VIEW fact_record_count AS
        SELECT time AS hour, stream_id, definition_id, status, records, partial_records
        FROM record_counts WHERE grain = 3600;
CREATE VIEW fact_rule_count AS
        SELECT c.time AS hour, c.stream_id, c.definition_id, c.rule_id, c.status, c.results,
               EXISTS (
                   SELECT 1 FROM record_counts r
                   WHERE r.grain = 3600 AND r.time = c.time AND r.stream_id = c.stream_id
                     AND r.definition_id = c.definition_id AND r.partial_records > 0
               ) AS is_partial
        FROM rule_counts c WHERE c.grain = 3600;
CREATE VIEW fact_violation AS
        SELECT v.time, v.stream_id, r.definition_id, v.rule_id, v.segment_id, v.status, r.record_key,
               r.source_partition, r.source_offset, v.path, v.message
        FROM violations v JOIN records r ON r.id = v.record_id;
CREATE VIEW fact_current_status AS
        SELECT id AS key_id, time, stream_id, definition_id, segment_id, status, record_key, source_partition,
               source_offset
        FROM key_statuses WHERE status IS NOT NULL;
CREATE VIEW fact_current_violation AS
        SELECT v.key_id, v.time, v.stream_id, r.definition_id, v.rule_id, v.segment_id, v.status, r.record_key,
               r.source_partition, r.source_offset, v.path, v.message
        FROM current_violations v JOIN records r ON r.id = v.record_id;
CREATE VIEW fact_indicator AS SELECT time, definition_id, indicator, value, light FROM indicator_values;
CREATE VIEW invalid_now AS
        WITH totals AS (
            SELECT s.pipeline, c.rule_id, c.attribute, c.value, SUM(c.records) AS records,
                   SUM(CASE WHEN c.status = 'FAIL' THEN c.records ELSE 0 END) AS invalid
            FROM current_counts c JOIN streams s ON s.id = c.stream_id
            GROUP BY s.pipeline, c.rule_id, c.attribute, c.value
        )
        SELECT t.pipeline, r.ruleset, r.name AS rule, NULLIF(t.attribute, '') AS attribute,
               CASE WHEN t.attribute <> '' THEN t.value END AS value,
               CAST(t.invalid AS BIGINT) AS invalid, CAST(whole.records AS BIGINT) AS total,
               CAST(t.invalid AS DOUBLE PRECISION) / whole.records AS share
        FROM totals t
        JOIN totals whole ON whole.rule_id = 0 AND whole.pipeline = t.pipeline
                         AND whole.attribute = t.attribute AND whole.value = t.value
        LEFT JOIN rules r ON r.id = t.rule_id
        WHERE whole.records > 0 AND (t.rule_id = 0 OR t.invalid > 0);
CREATE INDEX check_runs_by_day ON check_runs (check_name, day);
CREATE INDEX check_runs_by_occasion ON check_runs (occasion, check_name);
CREATE INDEX check_runs_by_check ON check_runs (check_name, id);
CREATE INDEX check_runs_by_time ON check_runs (started);
CREATE VIEW fact_check_run AS
SELECT id AS run_id, definition_id, group_name, check_name, cause, started, finished, day, parameters,
       status, error, passed, warned, failed, skipped
FROM check_runs
WHERE NOT is_replaced;
CREATE VIEW fact_check_result AS
SELECT run.run_id, run.definition_id, run.group_name, run.check_name, run.started, run.day,
       result.dimensions, result.value, result.base1, result.base2, result.low, result.high, result.status
FROM check_results result JOIN fact_check_run run ON run.run_id = result.run_id;
CREATE UNIQUE INDEX profile_windows_by_name ON profile_windows (name, number);
CREATE INDEX profile_windows_by_age ON profile_windows (stored);
CREATE VIEW fact_profile_window AS
SELECT name AS profile, number AS window_number, season, definition_id, started, ended, records, unreadable,
       conformance, deviates
FROM profile_windows;
CREATE VIEW fact_profile_statistic AS
SELECT w.name AS profile, w.number AS window_number, w.season, w.definition_id, w.started, w.ended, s.field,
       s.conformance, s.size, s.nulls, s.distinct_values, s.minimum, s.maximum, s.mean, s.median, s.stddev, s.mad
FROM profile_statistics s JOIN profile_windows w ON w.id = s.window_id;
COMMIT;
