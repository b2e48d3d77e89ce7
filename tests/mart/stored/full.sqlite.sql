-- A mart at revision 0005, as commit 0d70205 wrote it. See README.md. This file never changes.
BEGIN TRANSACTION;
CREATE TABLE check_fits (
	check_name TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	time DATETIME NOT NULL, 
	model TEXT NOT NULL, 
	PRIMARY KEY (check_name, subject)
);
INSERT INTO "check_fits" VALUES('mix','2093a3e72a3a','2026-12-25 10:44:56.965697','{"counts":{"\"DE\"":2.0,"\"FR\"":2.0}}');
INSERT INTO "check_fits" VALUES('revenue','02db7f08a56f','2026-12-25 10:45:02.195663','{"until":"2024-02-09","differences":0,"ar":[0.03928485345523055],"ma":[0.5793728703221598],"mean":103.86285826386286,"weekdays":[0.0,0.0,0.0,0.0,0.0,0.0,0.0],"stddev":2.390589275549083,"residuals":[-0.892191784491352],"values":[103.0]}');
CREATE TABLE check_residuals (
	check_name TEXT NOT NULL, 
	series TEXT NOT NULL, 
	day DATE NOT NULL, 
	value DOUBLE NOT NULL, 
	residual DOUBLE NOT NULL, 
	PRIMARY KEY (check_name, series, day)
);
INSERT INTO "check_residuals" VALUES('revenue','b1e934fcd4ea','2024-02-10',105.0,1.68795071164421983667e+00);
INSERT INTO "check_residuals" VALUES('revenue','b1e934fcd4ea','2024-02-11',109.0,4.11451644090752211013e+00);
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
INSERT INTO "check_results" VALUES(1,0,'{"country":"FR"}',50.0,2.0,1.0,'FAIL',NULL,30.0,'[{"severity":"FAIL","min":null,"max":30.0,"is_broken":true}]');
INSERT INTO "check_results" VALUES(1,1,'{"country":"DE"}',0.0,2.0,0.0,'PASS',NULL,30.0,'[{"severity":"FAIL","min":null,"max":30.0,"is_broken":false}]');
INSERT INTO "check_results" VALUES(2,0,'{}',0.0,4.0,1.0,'PASS',NULL,3.84145882069412847314e+00,'[{"severity":"FAIL","min":null,"max":3.8414588206941285,"is_broken":false}]');
INSERT INTO "check_results" VALUES(3,0,'{}',105.0,1.03312049288355780165e+02,2.39058927554908295931e+00,'PASS',98.6265803694935,1.07997518207218064386e+02,'[{"severity":"WARN","min":98.6265803694935,"max":107.99751820721806,"is_broken":false},{"severity":"FAIL","min":97.15430010530746,"max":109.4697984714041,"is_broken":false}]');
INSERT INTO "check_results" VALUES(4,0,'{}',109.0,1.04885483559092477893e+02,2.39058927554908295931e+00,'PASS',1.00200014640230193661e+02,1.09570952477954762114e+02,'[{"severity":"WARN","min":100.2000146402302,"max":109.57095247795476,"is_broken":false},{"severity":"FAIL","min":98.72773437604417,"max":111.0432327421408,"is_broken":false}]');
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
INSERT INTO "check_runs" VALUES(1,3,'phones','nightly','command','86bf56b8fb12d08c','2026-12-25 10:45:04.402000','2026-12-25 10:45:04.411000','{}',NULL,'FAIL',NULL,1,0,1,0,'["total","bad"]','1d076600ecd5',0);
INSERT INTO "check_runs" VALUES(2,1,'mix','nightly','command','86bf56b8fb12d08c','2026-12-25 10:45:04.423000','2026-12-25 10:45:04.931000','{}',NULL,'PASS',NULL,1,0,0,0,'["rows","degrees"]','3c4c33924d11',0);
INSERT INTO "check_runs" VALUES(3,2,'revenue','nightly','command','86bf56b8fb12d08c','2026-12-25 10:45:04.944000','2026-12-25 10:45:04.953000','{}','2024-02-10','PASS',NULL,1,0,0,0,'["forecast","stddev"]','00248cd7aa53',0);
INSERT INTO "check_runs" VALUES(4,2,'revenue','nightly','command','86bf56b8fb12d08c','2026-12-25 10:45:04.960000','2026-12-25 10:45:04.961000','{}','2024-02-11','PASS',NULL,1,0,0,0,'["forecast","stddev"]','60cba98ea0ce',0);
CREATE TABLE check_schedules (
	group_name TEXT NOT NULL, 
	done_until DATETIME NOT NULL, 
	PRIMARY KEY (group_name)
);
CREATE TABLE console_attempts (
	id INTEGER NOT NULL, 
	name_digest TEXT NOT NULL, 
	address TEXT NOT NULL, 
	time DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE console_keys (
	digest TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	user_name TEXT NOT NULL, 
	label TEXT NOT NULL, 
	created DATETIME NOT NULL, 
	expires DATETIME, 
	PRIMARY KEY (digest), 
	FOREIGN KEY(user_name) REFERENCES console_users (name) ON DELETE CASCADE
);
INSERT INTO "console_keys" VALUES('03921a9797784106787ad88e21ebd0333a1b98027ab52741fb11a9d675126a9e','token','steward','reports','2026-12-25 10:45:21.175004','2027-03-25 10:45:21.175004');
CREATE TABLE console_revisions (
	id INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	file TEXT NOT NULL, 
	text TEXT NOT NULL, 
	author TEXT, 
	note TEXT NOT NULL, 
	time DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "console_revisions" VALUES(1,'rules','orders.yaml','ruleset: orders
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
',NULL,'','2026-12-25 10:45:21.154342');
INSERT INTO "console_revisions" VALUES(2,'rules','orders.yaml','ruleset: orders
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
','steward','','2026-12-25 10:45:21.156334');
CREATE TABLE console_users (
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	password_hash TEXT, 
	created DATETIME NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "console_users" VALUES('steward','administrator','$argon2id$v=19$m=65536,t=3,p=4$L+UP1MlaHEQampAQKA/9qA$JBhp/FBHQTBs8mezwgXIzdS3TnvZSjTMjpjizAhLWlw','2026-12-25 10:45:17.503923');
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
INSERT INTO "current_counts" VALUES('',2968371171168200048,7571412580741862736,'WARN','',20,20);
INSERT INTO "current_counts" VALUES('channel',2968371171168200048,7571412580741862736,'WARN','web',8,8);
INSERT INTO "current_counts" VALUES('',0,7571412580741862736,'WARN','',17,17);
INSERT INTO "current_counts" VALUES('channel',0,7571412580741862736,'WARN','web',8,8);
INSERT INTO "current_counts" VALUES('channel',2968371171168200048,7571412580741862736,'WARN','shop',12,12);
INSERT INTO "current_counts" VALUES('',4199980519420411622,7571412580741862736,'FAIL','',7,7);
INSERT INTO "current_counts" VALUES('channel',4199980519420411622,7571412580741862736,'FAIL','shop',3,3);
INSERT INTO "current_counts" VALUES('',0,7571412580741862736,'FAIL','',13,10);
INSERT INTO "current_counts" VALUES('channel',0,7571412580741862736,'FAIL','shop',7,4);
INSERT INTO "current_counts" VALUES('channel',0,7571412580741862736,'WARN','shop',9,9);
INSERT INTO "current_counts" VALUES('',8230528730103732720,7571412580741862736,'FAIL','',3,3);
INSERT INTO "current_counts" VALUES('channel',8230528730103732720,7571412580741862736,'FAIL','shop',1,1);
INSERT INTO "current_counts" VALUES('',0,7571412580741862736,'PASS','',0,43);
INSERT INTO "current_counts" VALUES('channel',0,7571412580741862736,'PASS','shop',0,16);
INSERT INTO "current_counts" VALUES('channel',4199980519420411622,7571412580741862736,'FAIL','web',4,4);
INSERT INTO "current_counts" VALUES('channel',0,7571412580741862736,'FAIL','web',6,6);
INSERT INTO "current_counts" VALUES('channel',0,7571412580741862736,'PASS','web',0,27);
INSERT INTO "current_counts" VALUES('channel',8230528730103732720,7571412580741862736,'FAIL','web',2,2);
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
INSERT INTO "current_violations" VALUES(20,3,'2024-03-01 13:10:00.000000',7571412580741862736,2968371171168200048,1188071263707604335,'WARN','$.total',NULL,9118153506806198641);
INSERT INTO "current_violations" VALUES(21,3,'2024-03-01 13:11:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL,8206971254024378955);
INSERT INTO "current_violations" VALUES(21,6,'2024-03-01 13:11:00.000000',7571412580741862736,4199980519420411622,2436567145162181184,'FAIL','$.items[0].qty','0 is too few',8206971254024378955);
INSERT INTO "current_violations" VALUES(22,3,'2024-03-01 13:12:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL,3590211802166241970);
INSERT INTO "current_violations" VALUES(23,3,'2024-03-01 13:13:00.000000',7571412580741862736,2968371171168200048,1188071263707604335,'WARN','$.total',NULL,8492813109356277579);
INSERT INTO "current_violations" VALUES(24,3,'2024-03-01 13:14:00.000000',7571412580741862736,2968371171168200048,1188071263707604335,'WARN','$.total',NULL,8201806016761887802);
INSERT INTO "current_violations" VALUES(25,3,'2024-03-01 13:15:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL,8136529477523504917);
INSERT INTO "current_violations" VALUES(26,3,'2024-03-01 13:16:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL,1169188496213241354);
INSERT INTO "current_violations" VALUES(27,3,'2024-03-01 13:17:00.000000',7571412580741862736,2968371171168200048,1188071263707604335,'WARN','$.total',NULL,7218342881398561516);
INSERT INTO "current_violations" VALUES(28,3,'2024-03-01 13:18:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL,2447052721508927941);
INSERT INTO "current_violations" VALUES(28,4,'2024-03-01 13:18:00.000000',7571412580741862736,8230528730103732720,2436567145162181184,'FAIL','$.email','*** is no address',2447052721508927941);
INSERT INTO "current_violations" VALUES(29,3,'2024-03-01 13:19:00.000000',7571412580741862736,2968371171168200048,1188071263707604335,'WARN','$.total',NULL,8868213931806873381);
INSERT INTO "current_violations" VALUES(30,6,'2024-03-01 13:21:00.000000',7571412580741862736,4199980519420411622,1188071263707604335,'FAIL','$.items[0].qty','0 is too few',280758622677814157);
INSERT INTO "current_violations" VALUES(4,6,'2024-03-01 12:21:00.000000',7571412580741862736,4199980519420411622,1188071263707604335,'FAIL','$.items[0].qty','0 is too few',2315282262183529957);
INSERT INTO "current_violations" VALUES(5,4,'2024-03-01 12:28:00.000000',7571412580741862736,8230528730103732720,1188071263707604335,'FAIL','$.email','*** is no address',626210613580221316);
INSERT INTO "current_violations" VALUES(6,6,'2024-03-01 12:31:00.000000',7571412580741862736,4199980519420411622,2436567145162181184,'FAIL','$.items[0].qty','0 is too few',7461179387482921890);
INSERT INTO "current_violations" VALUES(7,6,'2024-03-01 12:41:00.000000',7571412580741862736,4199980519420411622,1188071263707604335,'FAIL','$.items[0].qty','0 is too few',5084581551982166239);
INSERT INTO "current_violations" VALUES(8,6,'2024-03-01 12:51:00.000000',7571412580741862736,4199980519420411622,1188071263707604335,'FAIL','$.items[0].qty','0 is too few',1566594641603417577);
INSERT INTO "current_violations" VALUES(9,4,'2024-03-01 12:53:00.000000',7571412580741862736,8230528730103732720,1188071263707604335,'FAIL','$.email','*** is no address',6575369049795660227);
INSERT INTO "current_violations" VALUES(10,3,'2024-03-01 13:00:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL,6345957762246188267);
INSERT INTO "current_violations" VALUES(11,3,'2024-03-01 13:01:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL,3283268187497790103);
INSERT INTO "current_violations" VALUES(11,6,'2024-03-01 13:01:00.000000',7571412580741862736,4199980519420411622,2436567145162181184,'FAIL','$.items[0].qty','0 is too few',3283268187497790103);
INSERT INTO "current_violations" VALUES(12,3,'2024-03-01 13:02:00.000000',7571412580741862736,2968371171168200048,1188071263707604335,'WARN','$.total',NULL,4740380504559338533);
INSERT INTO "current_violations" VALUES(13,3,'2024-03-01 13:03:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL,5699575356094194382);
INSERT INTO "current_violations" VALUES(14,3,'2024-03-01 13:04:00.000000',7571412580741862736,2968371171168200048,1188071263707604335,'WARN','$.total',NULL,8118514013573234004);
INSERT INTO "current_violations" VALUES(15,3,'2024-03-01 13:05:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL,852727432325389345);
INSERT INTO "current_violations" VALUES(16,3,'2024-03-01 13:06:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL,5510893919256817339);
INSERT INTO "current_violations" VALUES(17,3,'2024-03-01 13:07:00.000000',7571412580741862736,2968371171168200048,1188071263707604335,'WARN','$.total',NULL,6306295840205379347);
INSERT INTO "current_violations" VALUES(18,3,'2024-03-01 13:08:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL,7852577759123453599);
INSERT INTO "current_violations" VALUES(19,3,'2024-03-01 13:09:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL,1027254859992257195);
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
INSERT INTO "definitions" VALUES(1,'check','mix','80bbae865117','2026-12-25 10:44:56.973119','{"format":1,"group":"nightly","database":"shop","template":"chi_square","with":{"table":"customers","columns":["country"],"confidence":0.95},"description":"How far the spread of rows over categories is from the fitted reference (a test of homogeneity).","sql":"SELECT {{ columns | dimensions }} {% if count %} sum({{ count }}) {% else %} count(*) {% endif %} AS value\nFROM {{ table }}\nWHERE {{ daily | on_the_day }}\nGROUP BY {{ columns }}\n","method":"chi_square","bases":null,"parameters":{},"bounds":[{"min":null,"max":"limit","severity":"FAIL","when":null}],"incremental":false,"if_empty":"PASS","fitted":{"counts":{"\"DE\"":2.0,"\"FR\"":2.0}}}');
INSERT INTO "definitions" VALUES(2,'check','revenue','ececcc77a849','2026-12-25 10:45:02.202052','{"format":1,"group":"nightly","database":"shop","template":"forecast","with":{"table":"sales","daily":"day","column":"amount"},"description":"A day''s total against its ARIMA forecast from the days before. A day without rows counts as 0.","sql":"{% set day %} {% if dialect == ''sqlite'' %} substr({{ daily }}, 1, 10) {% else %} CAST({{ daily }} AS date) {% endif %}\n{% endset %}\nSELECT {{ day }} AS day, {% if column %} sum({{ column }}) {% else %} count(*) {% endif %} AS value\nFROM {{ table }}\nWHERE {{ daily | on_the_day }}\n{% if only %} AND CAST({{ only }} AS text) = {{ equal_to }} {% endif %}\nGROUP BY {{ day }}\n","method":"forecast","bases":null,"parameters":{},"bounds":[{"min":"forecast - 1.959964 * stddev","max":"forecast + 1.959964 * stddev","severity":"WARN","when":null},{"min":"forecast - 2.575829 * stddev","max":"forecast + 2.575829 * stddev","severity":"FAIL","when":null}],"incremental":false,"if_empty":"PASS","fitted":{"until":"2024-02-09","differences":0,"ar":[0.03928485345523055],"ma":[0.5793728703221598],"mean":103.86285826386286,"weekdays":[0.0,0.0,0.0,0.0,0.0,0.0,0.0],"stddev":2.390589275549083,"residuals":[-0.892191784491352],"values":[103.0]}}');
INSERT INTO "definitions" VALUES(3,'check','phones','f3ae9f114af4','2026-12-25 10:45:04.397813','{"format":1,"group":"nightly","database":"shop","template":"null_share","with":{"table":"customers","column":"phone","by":["country"]},"description":"The percentage of rows in which a column is null.","sql":"SELECT {{ by | dimensions }}\n  coalesce(100.0 * (count(*) - count({{ column }})) / nullif(count(*), 0), 0) AS value,\n  count(*) AS total,\n  count(*) - count({{ column }}) AS bad\nFROM {{ table }}\nWHERE {{ daily | on_the_day }}\n{% if by %} GROUP BY {{ by }} {% endif %}\n","method":"plain","bases":null,"parameters":{},"bounds":[{"min":null,"max":30,"severity":"FAIL","when":null}],"incremental":false,"if_empty":"PASS","fitted":null}');
INSERT INTO "definitions" VALUES(4,'profile','feed','72e630c4c23e','2026-12-25 10:45:08.995846','{"format":1,"source":{"name":"shop","kind":"topic"},"table":"good","records":40,"fields":{"channel":{"role":"category","basic_type":"text","data_type":"text","count":40,"nulls":0,"null_share":0.0,"distinct":2,"uniqueness":0.05,"key_candidate":false,"min":"shop","max":"web","mean":null,"median":null,"stddev":null,"mad":null,"types":{"text":40},"length":{"min":3,"max":4,"mean":3.425,"median":3.0,"stddev":0.5006406152531231,"mad":0.0},"patterns":{"aaa":0.575,"aaaa":0.425},"shapes":{"a":1.0},"frequent":{"web":23,"shop":17},"repeats":0.538462},"country":{"role":"category","basic_type":"text","data_type":"text","count":40,"nulls":0,"null_share":0.0,"distinct":2,"uniqueness":0.05,"key_candidate":false,"min":"DE","max":"FR","mean":null,"median":null,"stddev":null,"mad":null,"types":{"text":40},"length":{"min":2,"max":2,"mean":2.0,"median":2.0,"stddev":0.0,"mad":0.0},"patterns":{"AA":1.0},"shapes":{"A":1.0},"frequent":{"DE":22,"FR":18},"repeats":0.461538},"total":{"role":"measure","basic_type":"number","data_type":"integer","count":40,"nulls":0,"null_share":0.0,"distinct":25,"uniqueness":0.625,"key_candidate":false,"min":80,"max":117,"mean":99.725,"median":101.5,"stddev":11.284178849508383,"mad":8.5,"digits":3,"decimals":0,"margin":[3.7,5.0],"histogram":{"start":80.0,"width":5.285714285714286,"counts":[7,3,4,6,6,8,6]},"percentiles":[80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,81.0,81.0,81.0,84.0,84.0,85.0,85.0,85.0,85.0,85.0,87.0,87.0,87.0,90.0,90.0,90.0,90.0,90.0,91.0,91.0,93.0,93.0,93.0,94.0,94.0,94.0,94.0,94.0,96.0,96.0,96.0,96.0,96.0,98.0,98.0,98.0,98.0,98.0,99.0,99.0,99.0,99.0,99.0,104.0,104.0,104.0,104.0,104.0,104.0,104.0,105.0,105.0,105.0,106.0,106.0,106.0,106.0,106.0,107.0,107.0,108.0,108.0,108.0,109.0,109.0,109.0,109.0,109.0,110.0,110.0,110.0,110.0,110.0,111.0,111.0,111.0,111.0,111.0,112.0,112.0,112.0,112.0,112.0,113.0,113.0,115.0,115.0,115.0,116.0,116.0,117.0,117.0,117.0],"types":{"integer":40},"frequent":{"104":3,"80":3,"96":2,"110":2,"94":2,"106":2,"112":2,"99":2,"85":2,"90":2,"111":2,"109":2,"98":2,"93":1,"108":1,"117":1,"81":1,"113":1,"115":1,"91":1,"105":1,"107":1,"116":1,"84":1,"87":1}},"email":{"role":"identifier","basic_type":"text","data_type":"text","count":40,"nulls":0,"null_share":0.0,"distinct":40,"uniqueness":1.0,"key_candidate":true,"min":"***","max":"***","mean":null,"median":null,"stddev":null,"mad":null,"types":{"text":40},"sensitive":true},"items":{"role":"structure","basic_type":"list","data_type":"list","count":40,"nulls":0,"null_share":0.0,"distinct":0,"uniqueness":0.0,"key_candidate":false,"min":null,"max":null,"mean":null,"median":null,"stddev":null,"mad":null,"types":{"list":40},"length":{"min":1,"max":1,"mean":1.0,"median":1.0,"stddev":0.0,"mad":0.0}},"region":{"role":"category","basic_type":"text","data_type":"text","count":40,"nulls":0,"null_share":0.0,"distinct":2,"uniqueness":0.05,"key_candidate":false,"min":"Centre","max":"West","mean":null,"median":null,"stddev":null,"mad":null,"types":{"text":40},"length":{"min":4,"max":6,"mean":5.1,"median":6.0,"stddev":1.0076629473115577,"mad":0.0},"patterns":{"Aaaaaa":0.55,"Aaaa":0.45},"shapes":{"a":1.0},"frequent":{"Centre":22,"West":18},"repeats":0.461538},"postage":{"role":"category","basic_type":"number","data_type":"decimal","count":40,"nulls":0,"null_share":0.0,"distinct":2,"uniqueness":0.05,"key_candidate":false,"min":0,"max":4.5,"mean":2.25,"median":2.25,"stddev":2.27866357593825,"mad":2.25,"digits":1,"decimals":2,"margin":[0.0,0.45],"histogram":{"start":0.0,"width":0.6428571428571429,"counts":[20,0,0,0,0,0,20]},"percentiles":[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5,4.5],"types":{"decimal":20,"integer":20},"frequent":{"4.5":20,"0":20},"repeats":0.538462,"dependence":{"repeats":{"span":1.9}}},"items[*]":{"role":"structure","basic_type":"object","data_type":"object","count":40,"nulls":0,"null_share":0.0,"distinct":0,"uniqueness":0.0,"key_candidate":false,"min":null,"max":null,"mean":null,"median":null,"stddev":null,"mad":null,"types":{"object":40}},"items[*].qty":{"role":"category","basic_type":"number","data_type":"integer","count":40,"nulls":0,"null_share":0.0,"distinct":6,"uniqueness":0.15,"key_candidate":false,"min":0,"max":5,"mean":2.65,"median":2.5,"stddev":1.6725537053966002,"mad":1.5,"digits":1,"decimals":0,"margin":[0.0,0.5],"histogram":{"start":0.0,"width":0.7142857142857143,"counts":[4,8,8,0,6,6,8]},"percentiles":[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,2.0,3.0,3.0,3.0,3.0,3.0,3.0,3.0,3.0,3.0,3.0,3.0,3.0,3.0,3.0,3.0,4.0,4.0,4.0,4.0,4.0,4.0,4.0,4.0,4.0,4.0,4.0,4.0,4.0,4.0,4.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0,5.0],"types":{"integer":40},"frequent":{"1":8,"2":8,"5":8,"4":6,"3":6,"0":4},"repeats":0.128205}}}');
INSERT INTO "definitions" VALUES(5,'ruleset','orders','552cdf886fd4','2026-12-25 10:45:10.921037','{"format":1,"ruleset":"orders","description":"Every part of a definition.","declared_sensitive":["$.email"],"types":{"$.postage":{"name":"decimal","precision":4,"scale":2}},"lookups":{"regions":{"entries":2,"digest":"fa4f8ab4747c"}},"stages":[{"name":"standardise","rules":[{"name":"channel-case","field":"channel","severity":"FAIL","set":"lower ( channel )"},{"name":"region","field":"region","severity":"FAIL","set":"lookup ( \"regions\" , country )"},{"name":"postage","severity":"FAIL","table":{"hit":"unique","rows":[{"if":[["total","[0..100)"]],"then":[["$.postage","4.5"]],"status":"PASS"},{"if":[["total","[100..null)"]],"then":[["$.postage","0"]],"status":"PASS"}]}}]},{"name":"validate","stop_on":"FAIL","rules":[{"name":"total","tags":["money"],"field":"total","severity":"WARN","test":"_value < = 1000"},{"name":"email","field":"email","when":"email ! = null","severity":"FAIL","message":"{email} is no address","test":"is_email ( email )"},{"name":"quantity","description":"Something was ordered.","each":"items[*]","field":"qty","severity":"FAIL","until_fail":[{"name":"quantity/given","description":"Something was ordered.","field":"qty","severity":"FAIL","test":"qty > = 0","on_null":"fail","fix":"0"},{"name":"quantity/positive","description":"Something was ordered.","field":"qty","severity":"FAIL","message":"{qty} is too few","test":"qty > 0"}]}]}],"version":"552cdf886fd4","rules":{"channel-case":{"stage":"standardise","severity":"FAIL","description":null,"tags":[]},"region":{"stage":"standardise","severity":"FAIL","description":null,"tags":[]},"postage":{"stage":"standardise","severity":"FAIL","description":null,"tags":[]},"total":{"stage":"validate","severity":"WARN","description":null,"tags":["money"]},"email":{"stage":"validate","severity":"FAIL","description":null,"tags":[]},"quantity":{"stage":"validate","severity":"FAIL","description":"Something was ordered.","tags":[]},"quantity/given":{"stage":"validate","severity":"FAIL","description":"Something was ordered.","tags":[]},"quantity/positive":{"stage":"validate","severity":"FAIL","description":"Something was ordered.","tags":[]}},"sensitive":["$.email"]}');
INSERT INTO "definitions" VALUES(6,'indicator','Sales','4a2b03c9b6b2','2026-12-25 10:45:10.946351','{"format":1,"name":"Sales","of":[{"pipeline":"orders"},{"check":"phones"},{"profile":"feed"}]}');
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
INSERT INTO "findings" VALUES('12a5e90106e04e413338941508e6b486','check','phones','f3ae9f114af4','FAIL','2026-12-25 10:45:04.411000','phones: 1 of 2 out of bounds; country=FR is 50 and should be at most 30','{"run":1,"group":"nightly","day":null,"parameters":{},"error":null,"passed":1,"warned":0,"failed":1,"results":[{"dimensions":{"country":"FR"},"value":50.0,"bases":{"total":2.0,"bad":1.0},"status":"FAIL","limits":[{"severity":"FAIL","min":null,"max":30.0,"is_broken":true}]}]}',NULL,NULL);
INSERT INTO "findings" VALUES('4cbddd41d1319991122df246a3ca1385','profile','feed','72e630c4c23e','WARN','2026-12-25 10:45:09.032616','good no longer looks as it did. total: the mean rose from 99.72 to 1,928; postage: 100% of the values are "0" (usually 50%).','{"topic":"good","window":3,"season":null,"started":"2024-03-01T13:00:00+00:00","ended":"2024-03-01T13:19:00+00:00","records":20,"conformance":0.9361111111111112,"deviations":[{"field":"total","statistic":"mean","value":1928.0,"low":-160.6684008394752,"high":360.11840083947516,"message":"the mean rose from 99.72 to 1,928"},{"field":"total","statistic":"histogram","value":1.0,"low":0,"high":0.6660442028980399,"message":"the histogram has changed: 0% of the values are at most 117 (usually 100%)"},{"field":"total","statistic":"range","value":1.0,"low":0,"high":0.3459319788219805,"message":"100% of the values lie outside the usual 76 to 122"},{"field":"postage","statistic":"shares","value":1.0,"low":0.01663933012686423,"high":0.9833606698731359,"message":"100% of the values are \"0\" (usually 50%)"}]}',NULL,NULL);
CREATE TABLE indicator_values (
	indicator TEXT NOT NULL, 
	time DATETIME NOT NULL, 
	definition_id BIGINT NOT NULL, 
	value DOUBLE, 
	light TEXT NOT NULL, 
	PRIMARY KEY (indicator, time)
);
INSERT INTO "indicator_values" VALUES('Sales','2026-12-25 10:45:00.000000',6,8.47751322751322811122e-01,'red');
INSERT INTO "indicator_values" VALUES('Sales > orders','2026-12-25 10:45:00.000000',6,8.57142857142857206298e-01,'red');
INSERT INTO "indicator_values" VALUES('Sales > phones','2026-12-25 10:45:00.000000',6,0.75,'red');
INSERT INTO "indicator_values" VALUES('Sales > feed','2026-12-25 10:45:00.000000',6,9.36111111111111227067e-01,'red');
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
INSERT INTO "key_statuses" VALUES(280758622677814157,'2024-03-01 13:21:00.000000',7571412580741862736,0,81,5,1188071263707604335,'FAIL',0,'key-11',NULL);
INSERT INTO "key_statuses" VALUES(511204588461747770,'2024-03-01 12:40:00.000000',7571412580741862736,0,40,5,2436567145162181184,'PASS',0,'key-40',NULL);
INSERT INTO "key_statuses" VALUES(542143729718736722,'2024-03-01 12:20:00.000000',7571412580741862736,0,20,5,1188071263707604335,'PASS',0,'key-20',NULL);
INSERT INTO "key_statuses" VALUES(626210613580221316,'2024-03-01 12:28:00.000000',7571412580741862736,0,28,5,1188071263707604335,'FAIL',0,'key-28',NULL);
INSERT INTO "key_statuses" VALUES(852727432325389345,'2024-03-01 13:05:00.000000',7571412580741862736,0,65,5,2436567145162181184,'WARN',0,'key-65',NULL);
INSERT INTO "key_statuses" VALUES(978528324897791458,'2024-03-01 13:23:00.000000',7571412580741862736,0,83,5,1188071263707604335,'PASS',0,'key-13',NULL);
INSERT INTO "key_statuses" VALUES(1019683997082857076,'2024-03-01 12:54:00.000000',7571412580741862736,0,54,5,1188071263707604335,'PASS',0,'key-54',NULL);
INSERT INTO "key_statuses" VALUES(1027254859992257195,'2024-03-01 13:09:00.000000',7571412580741862736,0,69,5,2436567145162181184,'WARN',0,'key-69',NULL);
INSERT INTO "key_statuses" VALUES(1169188496213241354,'2024-03-01 13:16:00.000000',7571412580741862736,0,76,5,2436567145162181184,'WARN',0,'key-6',NULL);
INSERT INTO "key_statuses" VALUES(1335306822140188121,'2024-03-01 12:34:00.000000',7571412580741862736,0,34,5,1188071263707604335,'PASS',0,'key-34',NULL);
INSERT INTO "key_statuses" VALUES(1480322602811861925,'2024-03-01 12:26:00.000000',7571412580741862736,0,26,5,2436567145162181184,'PASS',0,'key-26',NULL);
INSERT INTO "key_statuses" VALUES(1566594641603417577,'2024-03-01 12:51:00.000000',7571412580741862736,0,51,5,1188071263707604335,'FAIL',0,'key-51',NULL);
INSERT INTO "key_statuses" VALUES(1596204713542305621,'2024-03-01 12:47:00.000000',7571412580741862736,0,47,5,2436567145162181184,'PASS',0,'key-47',NULL);
INSERT INTO "key_statuses" VALUES(1609508632888195184,'2024-03-01 13:22:00.000000',7571412580741862736,0,82,5,1188071263707604335,'PASS',0,'key-12',NULL);
INSERT INTO "key_statuses" VALUES(1689988543721742169,'2024-03-01 12:29:00.000000',7571412580741862736,0,29,5,1188071263707604335,'PASS',0,'key-29',NULL);
INSERT INTO "key_statuses" VALUES(2315282262183529957,'2024-03-01 12:21:00.000000',7571412580741862736,0,21,5,1188071263707604335,'FAIL',0,'key-21',NULL);
INSERT INTO "key_statuses" VALUES(2447052721508927941,'2024-03-01 13:18:00.000000',7571412580741862736,0,78,5,2436567145162181184,'FAIL',0,'key-8',NULL);
INSERT INTO "key_statuses" VALUES(2632796866796679176,'2024-03-01 12:48:00.000000',7571412580741862736,0,48,5,2436567145162181184,'PASS',0,'key-48',NULL);
INSERT INTO "key_statuses" VALUES(2641012740019250599,'2024-03-01 12:24:00.000000',7571412580741862736,0,24,5,2436567145162181184,'PASS',0,'key-24',NULL);
INSERT INTO "key_statuses" VALUES(2823555443357165363,'2024-03-01 12:25:00.000000',7571412580741862736,0,25,5,1188071263707604335,'PASS',0,'key-25',NULL);
INSERT INTO "key_statuses" VALUES(3283268187497790103,'2024-03-01 13:01:00.000000',7571412580741862736,0,61,5,2436567145162181184,'FAIL',0,'key-61',NULL);
INSERT INTO "key_statuses" VALUES(3395338384063336192,'2024-03-01 12:55:00.000000',7571412580741862736,0,55,5,1188071263707604335,'PASS',0,'key-55',NULL);
INSERT INTO "key_statuses" VALUES(3395520913569355401,'2024-03-01 12:43:00.000000',7571412580741862736,0,43,5,1188071263707604335,'PASS',0,'key-43',NULL);
INSERT INTO "key_statuses" VALUES(3400615600486447012,'2024-03-01 12:30:00.000000',7571412580741862736,0,30,5,1188071263707604335,'PASS',0,'key-30',NULL);
INSERT INTO "key_statuses" VALUES(3590211802166241970,'2024-03-01 13:12:00.000000',7571412580741862736,0,72,5,2436567145162181184,'WARN',0,'key-2',NULL);
INSERT INTO "key_statuses" VALUES(3609954441126702921,'2024-03-01 12:39:00.000000',7571412580741862736,0,39,5,1188071263707604335,'PASS',0,'key-39',NULL);
INSERT INTO "key_statuses" VALUES(3939263864383312578,'2024-03-01 12:37:00.000000',7571412580741862736,0,37,5,1188071263707604335,'PASS',0,'key-37',NULL);
INSERT INTO "key_statuses" VALUES(4001985258748138398,'2024-03-01 12:52:00.000000',7571412580741862736,0,52,5,1188071263707604335,'PASS',0,'key-52',NULL);
INSERT INTO "key_statuses" VALUES(4213875010957742984,'2024-03-01 12:32:00.000000',7571412580741862736,0,32,5,2436567145162181184,'PASS',0,'key-32',NULL);
INSERT INTO "key_statuses" VALUES(4682329063401645895,'2024-03-01 12:33:00.000000',7571412580741862736,0,33,5,2436567145162181184,'PASS',0,'key-33',NULL);
INSERT INTO "key_statuses" VALUES(4740380504559338533,'2024-03-01 13:02:00.000000',7571412580741862736,0,62,5,1188071263707604335,'WARN',0,'key-62',NULL);
INSERT INTO "key_statuses" VALUES(4875654525366409964,'2024-03-01 12:50:00.000000',7571412580741862736,0,50,5,1188071263707604335,'PASS',0,'key-50',NULL);
INSERT INTO "key_statuses" VALUES(5084581551982166239,'2024-03-01 12:41:00.000000',7571412580741862736,0,41,5,1188071263707604335,'FAIL',0,'key-41',NULL);
INSERT INTO "key_statuses" VALUES(5091294517421526778,'2024-03-01 13:26:00.000000',7571412580741862736,0,86,5,2436567145162181184,'PASS',0,'key-16',NULL);
INSERT INTO "key_statuses" VALUES(5107180039828846374,'2024-03-01 12:58:00.000000',7571412580741862736,0,58,5,2436567145162181184,'PASS',0,'key-58',NULL);
INSERT INTO "key_statuses" VALUES(5212926523295990851,'2024-03-01 12:49:00.000000',7571412580741862736,0,49,5,2436567145162181184,'PASS',0,'key-49',NULL);
INSERT INTO "key_statuses" VALUES(5453098734293672458,'2024-03-01 12:27:00.000000',7571412580741862736,0,27,5,1188071263707604335,'PASS',0,'key-27',NULL);
INSERT INTO "key_statuses" VALUES(5510893919256817339,'2024-03-01 13:06:00.000000',7571412580741862736,0,66,5,2436567145162181184,'WARN',0,'key-66',NULL);
INSERT INTO "key_statuses" VALUES(5699575356094194382,'2024-03-01 13:03:00.000000',7571412580741862736,0,63,5,2436567145162181184,'WARN',0,'key-63',NULL);
INSERT INTO "key_statuses" VALUES(6243494726032403032,'2024-03-01 12:36:00.000000',7571412580741862736,0,36,5,1188071263707604335,'PASS',0,'key-36',NULL);
INSERT INTO "key_statuses" VALUES(6277982637977518556,'2024-03-01 12:35:00.000000',7571412580741862736,0,35,5,1188071263707604335,'PASS',0,'key-35',NULL);
INSERT INTO "key_statuses" VALUES(6306295840205379347,'2024-03-01 13:07:00.000000',7571412580741862736,0,67,5,1188071263707604335,'WARN',0,'key-67',NULL);
INSERT INTO "key_statuses" VALUES(6345957762246188267,'2024-03-01 13:00:00.000000',7571412580741862736,0,60,5,2436567145162181184,'WARN',0,'key-60',NULL);
INSERT INTO "key_statuses" VALUES(6475466880242584757,'2024-03-01 13:28:00.000000',7571412580741862736,0,88,5,1188071263707604335,'PASS',0,'key-18',NULL);
INSERT INTO "key_statuses" VALUES(6533498632854122777,'2024-03-01 12:23:00.000000',7571412580741862736,0,23,5,2436567145162181184,'PASS',0,'key-23',NULL);
INSERT INTO "key_statuses" VALUES(6575369049795660227,'2024-03-01 12:53:00.000000',7571412580741862736,0,53,5,1188071263707604335,'FAIL',0,'key-53',NULL);
INSERT INTO "key_statuses" VALUES(6613564294284242412,'2024-03-01 12:46:00.000000',7571412580741862736,0,46,5,2436567145162181184,'PASS',0,'key-46',NULL);
INSERT INTO "key_statuses" VALUES(6674632020958778121,'2024-03-01 12:42:00.000000',7571412580741862736,0,42,5,1188071263707604335,'PASS',0,'key-42',NULL);
INSERT INTO "key_statuses" VALUES(6907578233733917454,'2024-03-01 13:29:00.000000',7571412580741862736,0,89,5,1188071263707604335,'PASS',0,'key-19',NULL);
INSERT INTO "key_statuses" VALUES(7114187338815279715,'2024-03-01 13:24:00.000000',7571412580741862736,0,84,5,2436567145162181184,'PASS',0,'key-14',NULL);
INSERT INTO "key_statuses" VALUES(7177650260266748536,'2024-03-01 12:38:00.000000',7571412580741862736,0,38,5,1188071263707604335,'PASS',0,'key-38',NULL);
INSERT INTO "key_statuses" VALUES(7218342881398561516,'2024-03-01 13:17:00.000000',7571412580741862736,0,77,5,1188071263707604335,'WARN',0,'key-7',NULL);
INSERT INTO "key_statuses" VALUES(7234204945309801933,'2024-03-01 12:57:00.000000',7571412580741862736,0,57,5,1188071263707604335,'PASS',0,'key-57',NULL);
INSERT INTO "key_statuses" VALUES(7461179387482921890,'2024-03-01 12:31:00.000000',7571412580741862736,0,31,5,2436567145162181184,'FAIL',0,'key-31',NULL);
INSERT INTO "key_statuses" VALUES(7623235066402765758,'2024-03-01 12:44:00.000000',7571412580741862736,0,44,5,1188071263707604335,'PASS',0,'key-44',NULL);
INSERT INTO "key_statuses" VALUES(7650150698352548248,'2024-03-01 12:45:00.000000',7571412580741862736,0,45,5,1188071263707604335,'PASS',0,'key-45',NULL);
INSERT INTO "key_statuses" VALUES(7852577759123453599,'2024-03-01 13:08:00.000000',7571412580741862736,0,68,5,2436567145162181184,'WARN',0,'key-68',NULL);
INSERT INTO "key_statuses" VALUES(7944666165156569114,'2024-03-01 12:56:00.000000',7571412580741862736,0,56,5,1188071263707604335,'PASS',0,'key-56',NULL);
INSERT INTO "key_statuses" VALUES(8074189271892526679,'2024-03-01 13:25:00.000000',7571412580741862736,0,85,5,2436567145162181184,'PASS',0,'key-15',NULL);
INSERT INTO "key_statuses" VALUES(8118514013573234004,'2024-03-01 13:04:00.000000',7571412580741862736,0,64,5,1188071263707604335,'WARN',0,'key-64',NULL);
INSERT INTO "key_statuses" VALUES(8136529477523504917,'2024-03-01 13:15:00.000000',7571412580741862736,0,75,5,2436567145162181184,'WARN',0,'key-5',NULL);
INSERT INTO "key_statuses" VALUES(8167038312973184508,'2024-03-01 12:59:00.000000',7571412580741862736,0,59,5,1188071263707604335,'PASS',0,'key-59',NULL);
INSERT INTO "key_statuses" VALUES(8201806016761887802,'2024-03-01 13:14:00.000000',7571412580741862736,0,74,5,1188071263707604335,'WARN',0,'key-4',NULL);
INSERT INTO "key_statuses" VALUES(8206971254024378955,'2024-03-01 13:11:00.000000',7571412580741862736,0,71,5,2436567145162181184,'FAIL',0,'key-1',NULL);
INSERT INTO "key_statuses" VALUES(8492813109356277579,'2024-03-01 13:13:00.000000',7571412580741862736,0,73,5,1188071263707604335,'WARN',0,'key-3',NULL);
INSERT INTO "key_statuses" VALUES(8594517128091381736,'2024-03-01 13:27:00.000000',7571412580741862736,0,87,5,1188071263707604335,'PASS',0,'key-17',NULL);
INSERT INTO "key_statuses" VALUES(8868213931806873381,'2024-03-01 13:19:00.000000',7571412580741862736,0,79,5,1188071263707604335,'WARN',0,'key-9',NULL);
INSERT INTO "key_statuses" VALUES(8897323116762817027,'2024-03-01 13:20:00.000000',7571412580741862736,0,80,5,2436567145162181184,'PASS',0,'key-10',NULL);
INSERT INTO "key_statuses" VALUES(8924107286137418398,'2024-03-01 12:22:00.000000',7571412580741862736,0,22,5,2436567145162181184,'PASS',0,'key-22',NULL);
INSERT INTO "key_statuses" VALUES(9118153506806198641,'2024-03-01 13:10:00.000000',7571412580741862736,0,70,5,1188071263707604335,'WARN',0,'key-0',NULL);
CREATE TABLE mart_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT mart_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "mart_version" VALUES('0005');
CREATE TABLE offsets (
	pipeline TEXT NOT NULL, 
	topic TEXT NOT NULL, 
	partition INTEGER NOT NULL, 
	next_offset BIGINT NOT NULL, 
	PRIMARY KEY (pipeline, topic, partition)
);
INSERT INTO "offsets" VALUES('','shop.findings',0,0);
INSERT INTO "offsets" VALUES('','shop.findings',1,0);
INSERT INTO "offsets" VALUES('','shop.findings',2,1);
INSERT INTO "offsets" VALUES('','shop.findings',3,1);
INSERT INTO "offsets" VALUES('orders','good',0,90);
INSERT INTO "offsets" VALUES('orders','good',1,0);
INSERT INTO "offsets" VALUES('orders','good',2,0);
INSERT INTO "offsets" VALUES('orders','good',3,0);
CREATE TABLE outcomes (
	id INTEGER NOT NULL, 
	time DATETIME NOT NULL, 
	entries TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "outcomes" VALUES(103155033078059931,'2024-03-01 00:00:00.000000','[{"rule":"channel-case","path":"$.channel","status":"PASS"},{"rule":"region","path":"$.region","status":"PASS"},{"rule":"postage","path":"$","status":"PASS","row":2},{"rule":"total","path":"$.total","status":"WARN"},{"rule":"email","path":"$.email","status":"FAIL","message":0},{"rule":"quantity/given","path":"$.items[0].qty","status":"PASS"},{"rule":"quantity/positive","path":"$.items[0].qty","status":"PASS"}]');
INSERT INTO "outcomes" VALUES(1793007904000504230,'2024-03-01 00:00:00.000000','[{"rule":"channel-case","path":"$.channel","status":"PASS"},{"rule":"region","path":"$.region","status":"PASS"},{"rule":"postage","path":"$","status":"PASS","row":2},{"rule":"total","path":"$.total","status":"WARN"},{"rule":"email","path":"$.email","status":"PASS"},{"rule":"quantity/given","path":"$.items[0].qty","status":"PASS"},{"rule":"quantity/positive","path":"$.items[0].qty","status":"FAIL","message":0}]');
INSERT INTO "outcomes" VALUES(2415451715436010811,'2024-03-01 00:00:00.000000','[{"rule":"channel-case","path":"$.channel","status":"PASS","was":0},{"rule":"region","path":"$.region","status":"PASS"},{"rule":"postage","path":"$","status":"PASS","row":2},{"rule":"total","path":"$.total","status":"PASS"},{"rule":"email","path":"$.email","status":"PASS"},{"rule":"quantity/given","path":"$.items[0].qty","status":"PASS"},{"rule":"quantity/positive","path":"$.items[0].qty","status":"FAIL","message":0}]');
INSERT INTO "outcomes" VALUES(2661901556465555865,'2024-03-01 00:00:00.000000','[{"rule":"channel-case","path":"$.channel","status":"PASS"},{"rule":"region","path":"$.region","status":"PASS"},{"rule":"postage","path":"$","status":"PASS","row":1},{"rule":"total","path":"$.total","status":"PASS"},{"rule":"email","path":"$.email","status":"PASS"},{"rule":"quantity/given","path":"$.items[0].qty","status":"PASS"},{"rule":"quantity/positive","path":"$.items[0].qty","status":"FAIL","message":0}]');
INSERT INTO "outcomes" VALUES(3124154945812077035,'2024-03-01 00:00:00.000000','[{"rule":"channel-case","path":"$.channel","status":"PASS","was":0},{"rule":"region","path":"$.region","status":"PASS"},{"rule":"postage","path":"$","status":"PASS","row":2},{"rule":"total","path":"$.total","status":"WARN"},{"rule":"email","path":"$.email","status":"PASS"},{"rule":"quantity/given","path":"$.items[0].qty","status":"PASS"},{"rule":"quantity/positive","path":"$.items[0].qty","status":"PASS"}]');
INSERT INTO "outcomes" VALUES(5812576303216285430,'2024-03-01 00:00:00.000000','[{"rule":"channel-case","path":"$.channel","status":"PASS"},{"rule":"region","path":"$.region","status":"PASS"},{"rule":"postage","path":"$","status":"PASS","row":2},{"rule":"total","path":"$.total","status":"PASS"},{"rule":"email","path":"$.email","status":"PASS"},{"rule":"quantity/given","path":"$.items[0].qty","status":"PASS"},{"rule":"quantity/positive","path":"$.items[0].qty","status":"FAIL","message":0}]');
INSERT INTO "outcomes" VALUES(6376951843311325362,'2024-03-01 00:00:00.000000','[{"rule":"channel-case","path":"$.channel","status":"PASS"},{"rule":"region","path":"$.region","status":"PASS"},{"rule":"postage","path":"$","status":"PASS","row":2},{"rule":"total","path":"$.total","status":"WARN"},{"rule":"email","path":"$.email","status":"PASS"},{"rule":"quantity/given","path":"$.items[0].qty","status":"PASS"},{"rule":"quantity/positive","path":"$.items[0].qty","status":"PASS"}]');
INSERT INTO "outcomes" VALUES(6872726720057401377,'2024-03-01 00:00:00.000000','[{"rule":"channel-case","path":"$.channel","status":"PASS","was":0},{"rule":"region","path":"$.region","status":"PASS"},{"rule":"postage","path":"$","status":"PASS","row":1},{"rule":"total","path":"$.total","status":"PASS"},{"rule":"email","path":"$.email","status":"PASS"},{"rule":"quantity/given","path":"$.items[0].qty","status":"PASS"},{"rule":"quantity/positive","path":"$.items[0].qty","status":"FAIL","message":0}]');
INSERT INTO "outcomes" VALUES(9081916384165284298,'2024-03-01 00:00:00.000000','[{"rule":"channel-case","path":"$.channel","status":"PASS","was":0},{"rule":"region","path":"$.region","status":"PASS"},{"rule":"postage","path":"$","status":"PASS","row":2},{"rule":"total","path":"$.total","status":"PASS"},{"rule":"email","path":"$.email","status":"FAIL","message":0},{"rule":"quantity/given","path":"$.items[0].qty","status":"PASS"},{"rule":"quantity/positive","path":"$.items[0].qty","status":"PASS"}]');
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
INSERT INTO "profile_references" VALUES('feed','',1,4,'learned',NULL,'2026-12-25 10:45:08.997008');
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
INSERT INTO "profile_statistics" VALUES(1,'channel',1.0,20,0,2,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"web":14,"shop":6}','[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":true,"value":0.3,"low":0.002920697949573298,"high":0.9587045492332241,"message":""},{"statistic":"repeats","passed":true,"value":0.736842,"low":0,"high":0.9917682508245717,"message":""}]');
INSERT INTO "profile_statistics" VALUES(1,'country',1.0,20,0,2,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"DE":12,"FR":8}','[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":true,"value":0.4,"low":0.006270621612388697,"high":0.9681462098428094,"message":""},{"statistic":"repeats","passed":true,"value":0.421053,"low":0,"high":0.9720886542531681,"message":""}]');
INSERT INTO "profile_statistics" VALUES(1,'total',1.0,20,0,17,80.0,117.0,98.65,101.5,1.22185148550532911575e+01,9.0,'[0,5,1,2,2,5,2,3,0]','{}','[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"repeats","passed":true,"value":0.052632,"low":0,"high":0.5717553451609599,"message":""},{"statistic":"mean","passed":true,"value":98.65,"low":83.6932283226374,"high":115.7567716773626,"message":""},{"statistic":"median","passed":true,"value":101.5,"low":null,"high":null,"message":""},{"statistic":"spread","passed":true,"value":10.206185567010309,"low":0.5305601725968234,"high":18.376656322248536,"message":""},{"statistic":"histogram","passed":true,"value":0.12871287128712872,"low":0,"high":0.6660442028980399,"message":""},{"statistic":"range","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""}]');
INSERT INTO "profile_statistics" VALUES(1,'email',1.0,20,0,20,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{}','[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"key","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""}]');
INSERT INTO "profile_statistics" VALUES(1,'items',1.0,20,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{}','[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"length","passed":true,"value":1.0,"low":0.9,"high":1.1,"message":""}]');
INSERT INTO "profile_statistics" VALUES(1,'region',1.0,20,0,2,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"Centre":12,"West":8}','[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":true,"value":0.4,"low":0.006270621612388697,"high":0.9681462098428094,"message":""},{"statistic":"repeats","passed":true,"value":0.421053,"low":0,"high":0.9720886542531681,"message":""}]');
INSERT INTO "profile_statistics" VALUES(1,'postage',1.0,20,0,2,0.0,4.5,2.25,2.25,2.30845129219159650446e+00,2.25,'[0,10,0,0,0,0,0,10,0]','{"0":10,"4.5":10}','[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":0.5,"low":0.0,"high":1.0,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":true,"value":0.5,"low":0.01663933012686423,"high":0.9833606698731359,"message":""},{"statistic":"repeats","passed":true,"value":0.368421,"low":0,"high":1.0,"message":""}]');
INSERT INTO "profile_statistics" VALUES(1,'items[*]',1.0,20,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{}','[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""}]');
INSERT INTO "profile_statistics" VALUES(1,'items[*].qty',1.0,20,0,6,0.0,5.0,3.15,3.0,1.72520021721355099053e+00,1.5,'[0,2,1,5,0,3,2,7,0]','{"5":7,"2":5,"3":3,"4":2,"0":2,"1":1}','[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":true,"value":0.05,"low":0.0,"high":0.8099390302641032,"message":""},{"statistic":"repeats","passed":true,"value":0.105263,"low":0,"high":0.7280753352015942,"message":""}]');
INSERT INTO "profile_statistics" VALUES(2,'channel',1.0,20,0,2,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"shop":12,"web":8}','[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":true,"value":0.4,"low":0.041295450766776,"high":0.9970793020504267,"message":""},{"statistic":"repeats","passed":true,"value":0.315789,"low":0,"high":0.9917682508245717,"message":""}]');
INSERT INTO "profile_statistics" VALUES(2,'country',1.0,20,0,2,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"DE":11,"FR":9}','[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":true,"value":0.55,"low":0.03185379015719054,"high":0.9937293783876113,"message":""},{"statistic":"repeats","passed":true,"value":0.421053,"low":0,"high":0.9720886542531681,"message":""}]');
INSERT INTO "profile_statistics" VALUES(2,'total',0.625,20,0,16,1620.0,2320.0,1928.0,1960.0,1.98457207372004347687e+02,140.0,'[0,0,0,0,0,0,0,0,20]','{}','[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"repeats","passed":true,"value":0.0,"low":0,"high":0.5717553451609599,"message":""},{"statistic":"mean","passed":false,"value":1928.0,"low":-160.6684008394752,"high":360.11840083947516,"message":"the mean rose from 99.72 to 1,928"},{"statistic":"median","passed":true,"value":1960.0,"low":null,"high":null,"message":""},{"statistic":"spread","passed":true,"value":147.83505154639175,"low":0,"high":196.1565233307402,"message":""},{"statistic":"histogram","passed":false,"value":1.0,"low":0,"high":0.6660442028980399,"message":"the histogram has changed: 0% of the values are at most 117 (usually 100%)"},{"statistic":"range","passed":false,"value":1.0,"low":0,"high":0.3459319788219805,"message":"100% of the values lie outside the usual 76 to 122"}]');
INSERT INTO "profile_statistics" VALUES(2,'email',1.0,20,0,20,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{}','[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"key","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""}]');
INSERT INTO "profile_statistics" VALUES(2,'items',1.0,20,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{}','[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"length","passed":true,"value":1.0,"low":0.9,"high":1.1,"message":""}]');
INSERT INTO "profile_statistics" VALUES(2,'region',1.0,20,0,2,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{"Centre":11,"West":9}','[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":true,"value":0.55,"low":0.03185379015719054,"high":0.9937293783876113,"message":""},{"statistic":"repeats","passed":true,"value":0.421053,"low":0,"high":0.9720886542531681,"message":""}]');
INSERT INTO "profile_statistics" VALUES(2,'postage',0.8,20,0,1,0.0,0.0,0.0,0.0,0.0,0.0,'[0,20,0,0,0,0,0,0,0]','{"0":20}','[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.0,"high":1.0,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":false,"value":1.0,"low":0.01663933012686423,"high":0.9833606698731359,"message":"100% of the values are \"0\" (usually 50%)"},{"statistic":"repeats","passed":true,"value":1.0,"low":0,"high":1.0,"message":""}]');
INSERT INTO "profile_statistics" VALUES(2,'items[*]',1.0,20,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,'{}','[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""}]');
INSERT INTO "profile_statistics" VALUES(2,'items[*].qty',1.0,20,0,6,0.0,5.0,2.6,3.0,1.60262941837206374096e+00,1.0,'[0,2,4,3,0,5,3,3,0]','{"3":5,"1":4,"4":3,"2":3,"5":3,"0":2}','[{"statistic":"nulls","passed":true,"value":0.0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"type","passed":true,"value":1.0,"low":0.6540680211780194,"high":1,"message":""},{"statistic":"values","passed":true,"value":0,"low":0,"high":0.3459319788219805,"message":""},{"statistic":"shares","passed":true,"value":0.1,"low":0.0,"high":0.6876837277446742,"message":""},{"statistic":"repeats","passed":true,"value":0.210526,"low":0,"high":0.7280753352015942,"message":""}]');
CREATE TABLE profile_watches (
	name TEXT NOT NULL, 
	topic TEXT NOT NULL, 
	windows BIGINT NOT NULL, 
	offsets TEXT NOT NULL, 
	reported TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "profile_watches" VALUES('feed','good',3,'{"0":80}','["values postage","values total"]');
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
INSERT INTO "profile_windows" VALUES(1,'feed',2,'',4,'2024-03-01 12:40:00.000000','2024-03-01 12:59:00.000000','2026-12-25 10:45:09.017316',20,0,1.0,0);
INSERT INTO "profile_windows" VALUES(2,'feed',3,'',4,'2024-03-01 13:00:00.000000','2024-03-01 13:19:00.000000','2026-12-25 10:45:09.033537',20,0,9.36111111111111227067e-01,1);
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
INSERT INTO "record_counts" VALUES(3600,'2024-03-01 12:00:00.000000',7571412580741862736,5,'PASS',51,0);
INSERT INTO "record_counts" VALUES(86400,'2024-03-01 00:00:00.000000',7571412580741862736,5,'PASS',60,0);
INSERT INTO "record_counts" VALUES(3600,'2024-03-01 12:00:00.000000',7571412580741862736,5,'FAIL',9,0);
INSERT INTO "record_counts" VALUES(86400,'2024-03-01 00:00:00.000000',7571412580741862736,5,'FAIL',13,0);
INSERT INTO "record_counts" VALUES(3600,'2024-03-01 13:00:00.000000',7571412580741862736,5,'WARN',17,0);
INSERT INTO "record_counts" VALUES(86400,'2024-03-01 00:00:00.000000',7571412580741862736,5,'WARN',17,0);
INSERT INTO "record_counts" VALUES(3600,'2024-03-01 13:00:00.000000',7571412580741862736,5,'FAIL',4,0);
INSERT INTO "record_counts" VALUES(3600,'2024-03-01 13:00:00.000000',7571412580741862736,5,'PASS',9,0);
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
INSERT INTO "records" VALUES(1,'2024-03-01 12:01:00.000000',7571412580741862736,0,1,5,1188071263707604335,2415451715436010811,'FAIL',0,NULL,'key-1','["\"WEB\"","0 is too few"]','{"channel":"web","country":"FR","total":110,"email":"***","items":[{"qty":0}],"region":"West","postage":0.00}');
INSERT INTO "records" VALUES(2,'2024-03-01 12:03:00.000000',7571412580741862736,0,3,5,1188071263707604335,9081916384165284298,'FAIL',0,NULL,'key-3','["\"WEB\"","*** is no address"]','{"channel":"web","country":"DE","total":104,"email":"***","items":[{"qty":4}],"region":"Centre","postage":0.00}');
INSERT INTO "records" VALUES(3,'2024-03-01 12:11:00.000000',7571412580741862736,0,11,5,1188071263707604335,2415451715436010811,'FAIL',0,NULL,'key-11','["\"WEB\"","0 is too few"]','{"channel":"web","country":"DE","total":106,"email":"***","items":[{"qty":0}],"region":"Centre","postage":0.00}');
INSERT INTO "records" VALUES(4,'2024-03-01 12:21:00.000000',7571412580741862736,0,21,5,1188071263707604335,6872726720057401377,'FAIL',0,NULL,'key-21','["\"WEB\"","0 is too few"]','{"channel":"web","country":"DE","total":99,"email":"***","items":[{"qty":0}],"region":"Centre","postage":4.50}');
INSERT INTO "records" VALUES(5,'2024-03-01 12:28:00.000000',7571412580741862736,0,28,5,1188071263707604335,9081916384165284298,'FAIL',0,NULL,'key-28','["\"WEB\"","*** is no address"]','{"channel":"web","country":"FR","total":116,"email":"***","items":[{"qty":5}],"region":"West","postage":0.00}');
INSERT INTO "records" VALUES(6,'2024-03-01 12:31:00.000000',7571412580741862736,0,31,5,2436567145162181184,5812576303216285430,'FAIL',0,NULL,'key-31','["0 is too few"]','{"channel":"shop","country":"FR","total":109,"email":"***","items":[{"qty":0}],"region":"West","postage":0.00}');
INSERT INTO "records" VALUES(7,'2024-03-01 12:41:00.000000',7571412580741862736,0,41,5,1188071263707604335,2661901556465555865,'FAIL',0,NULL,'key-41','["0 is too few"]','{"channel":"web","country":"DE","total":99,"email":"***","items":[{"qty":0}],"region":"Centre","postage":4.50}');
INSERT INTO "records" VALUES(8,'2024-03-01 12:51:00.000000',7571412580741862736,0,51,5,1188071263707604335,2661901556465555865,'FAIL',0,NULL,'key-51','["0 is too few"]','{"channel":"web","country":"DE","total":83,"email":"***","items":[{"qty":0}],"region":"Centre","postage":4.50}');
INSERT INTO "records" VALUES(9,'2024-03-01 12:53:00.000000',7571412580741862736,0,53,5,1188071263707604335,9081916384165284298,'FAIL',0,NULL,'key-53','["\"WEB\"","*** is no address"]','{"channel":"web","country":"DE","total":106,"email":"***","items":[{"qty":5}],"region":"Centre","postage":0.00}');
INSERT INTO "records" VALUES(10,'2024-03-01 13:00:00.000000',7571412580741862736,0,60,5,2436567145162181184,6376951843311325362,'WARN',0,NULL,'key-60','[]','{"channel":"shop","country":"FR","total":1620,"email":"***","items":[{"qty":3}],"region":"West","postage":0.00}');
INSERT INTO "records" VALUES(11,'2024-03-01 13:01:00.000000',7571412580741862736,0,61,5,2436567145162181184,1793007904000504230,'FAIL',0,NULL,'key-61','["0 is too few"]','{"channel":"shop","country":"FR","total":1960,"email":"***","items":[{"qty":0}],"region":"West","postage":0.00}');
INSERT INTO "records" VALUES(12,'2024-03-01 13:02:00.000000',7571412580741862736,0,62,5,1188071263707604335,6376951843311325362,'WARN',0,NULL,'key-62','[]','{"channel":"web","country":"DE","total":1840,"email":"***","items":[{"qty":3}],"region":"Centre","postage":0.00}');
INSERT INTO "records" VALUES(13,'2024-03-01 13:03:00.000000',7571412580741862736,0,63,5,2436567145162181184,6376951843311325362,'WARN',0,NULL,'key-63','[]','{"channel":"shop","country":"DE","total":2020,"email":"***","items":[{"qty":4}],"region":"Centre","postage":0.00}');
INSERT INTO "records" VALUES(14,'2024-03-01 13:04:00.000000',7571412580741862736,0,64,5,1188071263707604335,6376951843311325362,'WARN',0,NULL,'key-64','[]','{"channel":"web","country":"FR","total":1720,"email":"***","items":[{"qty":4}],"region":"West","postage":0.00}');
INSERT INTO "records" VALUES(15,'2024-03-01 13:05:00.000000',7571412580741862736,0,65,5,2436567145162181184,6376951843311325362,'WARN',0,NULL,'key-65','[]','{"channel":"shop","country":"FR","total":2280,"email":"***","items":[{"qty":4}],"region":"West","postage":0.00}');
INSERT INTO "records" VALUES(16,'2024-03-01 13:06:00.000000',7571412580741862736,0,66,5,2436567145162181184,6376951843311325362,'WARN',0,NULL,'key-66','[]','{"channel":"shop","country":"DE","total":1680,"email":"***","items":[{"qty":1}],"region":"Centre","postage":0.00}');
INSERT INTO "records" VALUES(17,'2024-03-01 13:07:00.000000',7571412580741862736,0,67,5,1188071263707604335,6376951843311325362,'WARN',0,NULL,'key-67','[]','{"channel":"web","country":"DE","total":1800,"email":"***","items":[{"qty":2}],"region":"Centre","postage":0.00}');
INSERT INTO "records" VALUES(18,'2024-03-01 13:08:00.000000',7571412580741862736,0,68,5,2436567145162181184,6376951843311325362,'WARN',0,NULL,'key-68','[]','{"channel":"shop","country":"DE","total":1940,"email":"***","items":[{"qty":3}],"region":"Centre","postage":0.00}');
INSERT INTO "records" VALUES(19,'2024-03-01 13:09:00.000000',7571412580741862736,0,69,5,2436567145162181184,6376951843311325362,'WARN',0,NULL,'key-69','[]','{"channel":"shop","country":"FR","total":2060,"email":"***","items":[{"qty":3}],"region":"West","postage":0.00}');
INSERT INTO "records" VALUES(20,'2024-03-01 13:10:00.000000',7571412580741862736,0,70,5,1188071263707604335,3124154945812077035,'WARN',0,NULL,'key-0','["\"WEB\""]','{"channel":"web","country":"DE","total":1960,"email":"***","items":[{"qty":2}],"region":"Centre","postage":0.00}');
INSERT INTO "records" VALUES(21,'2024-03-01 13:11:00.000000',7571412580741862736,0,71,5,2436567145162181184,1793007904000504230,'FAIL',0,NULL,'key-1','["0 is too few"]','{"channel":"shop","country":"FR","total":1760,"email":"***","items":[{"qty":0}],"region":"West","postage":0.00}');
INSERT INTO "records" VALUES(22,'2024-03-01 13:12:00.000000',7571412580741862736,0,72,5,2436567145162181184,6376951843311325362,'WARN',0,NULL,'key-2','[]','{"channel":"shop","country":"DE","total":2000,"email":"***","items":[{"qty":1}],"region":"Centre","postage":0.00}');
INSERT INTO "records" VALUES(23,'2024-03-01 13:13:00.000000',7571412580741862736,0,73,5,1188071263707604335,3124154945812077035,'WARN',0,NULL,'key-3','["\"WEB\""]','{"channel":"web","country":"DE","total":2080,"email":"***","items":[{"qty":2}],"region":"Centre","postage":0.00}');
INSERT INTO "records" VALUES(24,'2024-03-01 13:14:00.000000',7571412580741862736,0,74,5,1188071263707604335,6376951843311325362,'WARN',0,NULL,'key-4','[]','{"channel":"web","country":"FR","total":1740,"email":"***","items":[{"qty":5}],"region":"West","postage":0.00}');
INSERT INTO "records" VALUES(25,'2024-03-01 13:15:00.000000',7571412580741862736,0,75,5,2436567145162181184,6376951843311325362,'WARN',0,NULL,'key-5','[]','{"channel":"shop","country":"FR","total":1680,"email":"***","items":[{"qty":5}],"region":"West","postage":0.00}');
INSERT INTO "records" VALUES(26,'2024-03-01 13:16:00.000000',7571412580741862736,0,76,5,2436567145162181184,6376951843311325362,'WARN',0,NULL,'key-6','[]','{"channel":"shop","country":"DE","total":2320,"email":"***","items":[{"qty":1}],"region":"Centre","postage":0.00}');
INSERT INTO "records" VALUES(27,'2024-03-01 13:17:00.000000',7571412580741862736,0,77,5,1188071263707604335,3124154945812077035,'WARN',0,NULL,'key-7','["\"WEB\""]','{"channel":"web","country":"FR","total":1960,"email":"***","items":[{"qty":5}],"region":"West","postage":0.00}');
INSERT INTO "records" VALUES(28,'2024-03-01 13:18:00.000000',7571412580741862736,0,78,5,2436567145162181184,103155033078059931,'FAIL',0,NULL,'key-8','["*** is no address"]','{"channel":"shop","country":"DE","total":2180,"email":"***","items":[{"qty":3}],"region":"Centre","postage":0.00}');
INSERT INTO "records" VALUES(29,'2024-03-01 13:19:00.000000',7571412580741862736,0,79,5,1188071263707604335,6376951843311325362,'WARN',0,NULL,'key-9','[]','{"channel":"web","country":"DE","total":1960,"email":"***","items":[{"qty":1}],"region":"Centre","postage":0.00}');
INSERT INTO "records" VALUES(30,'2024-03-01 13:21:00.000000',7571412580741862736,0,81,5,1188071263707604335,2661901556465555865,'FAIL',0,NULL,'key-11','["0 is too few"]','{"channel":"web","country":"DE","total":92,"email":"***","items":[{"qty":0}],"region":"Centre","postage":4.50}');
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
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 12:00:00.000000',7571412580741862736,5,5459832080667679591,'PASS',60);
INSERT INTO "rule_counts" VALUES(86400,'2024-03-01 00:00:00.000000',7571412580741862736,5,5459832080667679591,'PASS',90);
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 12:00:00.000000',7571412580741862736,5,2950772436597746273,'PASS',60);
INSERT INTO "rule_counts" VALUES(86400,'2024-03-01 00:00:00.000000',7571412580741862736,5,2950772436597746273,'PASS',90);
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 12:00:00.000000',7571412580741862736,5,2008716828757237864,'PASS',60);
INSERT INTO "rule_counts" VALUES(86400,'2024-03-01 00:00:00.000000',7571412580741862736,5,2008716828757237864,'PASS',90);
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 12:00:00.000000',7571412580741862736,5,2968371171168200048,'PASS',60);
INSERT INTO "rule_counts" VALUES(86400,'2024-03-01 00:00:00.000000',7571412580741862736,5,2968371171168200048,'PASS',70);
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 12:00:00.000000',7571412580741862736,5,8230528730103732720,'PASS',57);
INSERT INTO "rule_counts" VALUES(86400,'2024-03-01 00:00:00.000000',7571412580741862736,5,8230528730103732720,'PASS',86);
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 12:00:00.000000',7571412580741862736,5,7638149204256572971,'PASS',60);
INSERT INTO "rule_counts" VALUES(86400,'2024-03-01 00:00:00.000000',7571412580741862736,5,7638149204256572971,'PASS',90);
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 12:00:00.000000',7571412580741862736,5,4199980519420411622,'PASS',54);
INSERT INTO "rule_counts" VALUES(86400,'2024-03-01 00:00:00.000000',7571412580741862736,5,4199980519420411622,'PASS',81);
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 12:00:00.000000',7571412580741862736,5,4199980519420411622,'FAIL',6);
INSERT INTO "rule_counts" VALUES(86400,'2024-03-01 00:00:00.000000',7571412580741862736,5,4199980519420411622,'FAIL',9);
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 12:00:00.000000',7571412580741862736,5,8230528730103732720,'FAIL',3);
INSERT INTO "rule_counts" VALUES(86400,'2024-03-01 00:00:00.000000',7571412580741862736,5,8230528730103732720,'FAIL',4);
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 13:00:00.000000',7571412580741862736,5,5459832080667679591,'PASS',30);
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 13:00:00.000000',7571412580741862736,5,2950772436597746273,'PASS',30);
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 13:00:00.000000',7571412580741862736,5,2008716828757237864,'PASS',30);
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 13:00:00.000000',7571412580741862736,5,2968371171168200048,'WARN',20);
INSERT INTO "rule_counts" VALUES(86400,'2024-03-01 00:00:00.000000',7571412580741862736,5,2968371171168200048,'WARN',20);
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 13:00:00.000000',7571412580741862736,5,8230528730103732720,'PASS',29);
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 13:00:00.000000',7571412580741862736,5,7638149204256572971,'PASS',30);
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 13:00:00.000000',7571412580741862736,5,4199980519420411622,'PASS',27);
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 13:00:00.000000',7571412580741862736,5,4199980519420411622,'FAIL',3);
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 13:00:00.000000',7571412580741862736,5,8230528730103732720,'FAIL',1);
INSERT INTO "rule_counts" VALUES(3600,'2024-03-01 13:00:00.000000',7571412580741862736,5,2968371171168200048,'PASS',10);
CREATE TABLE rule_versions (
	definition_id BIGINT NOT NULL, 
	rule_id BIGINT NOT NULL, 
	stage TEXT, 
	severity TEXT, 
	description TEXT, 
	tags TEXT, 
	PRIMARY KEY (definition_id, rule_id)
);
INSERT INTO "rule_versions" VALUES(5,5459832080667679591,'standardise','FAIL',NULL,'[]');
INSERT INTO "rule_versions" VALUES(5,2950772436597746273,'standardise','FAIL',NULL,'[]');
INSERT INTO "rule_versions" VALUES(5,2008716828757237864,'standardise','FAIL',NULL,'[]');
INSERT INTO "rule_versions" VALUES(5,2968371171168200048,'validate','WARN',NULL,'["money"]');
INSERT INTO "rule_versions" VALUES(5,8230528730103732720,'validate','FAIL',NULL,'[]');
INSERT INTO "rule_versions" VALUES(5,3284635079227912131,'validate','FAIL','Something was ordered.','[]');
INSERT INTO "rule_versions" VALUES(5,7638149204256572971,'validate','FAIL','Something was ordered.','[]');
INSERT INTO "rule_versions" VALUES(5,4199980519420411622,'validate','FAIL','Something was ordered.','[]');
CREATE TABLE rules (
	id INTEGER NOT NULL, 
	ruleset TEXT NOT NULL, 
	name TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "rules" VALUES(2008716828757237864,'orders','postage');
INSERT INTO "rules" VALUES(2950772436597746273,'orders','region');
INSERT INTO "rules" VALUES(2968371171168200048,'orders','total');
INSERT INTO "rules" VALUES(3284635079227912131,'orders','quantity');
INSERT INTO "rules" VALUES(4199980519420411622,'orders','quantity/positive');
INSERT INTO "rules" VALUES(5459832080667679591,'orders','channel-case');
INSERT INTO "rules" VALUES(7638149204256572971,'orders','quantity/given');
INSERT INTO "rules" VALUES(8230528730103732720,'orders','email');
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
INSERT INTO "scores" VALUES('check','phones','','f3ae9f114af4','2026-12-25 10:45:04.411000',3.0,4.0,0);
INSERT INTO "scores" VALUES('check','mix','','80bbae865117','2026-12-25 10:45:04.931000',1.0,1.0,0);
INSERT INTO "scores" VALUES('check','revenue','{"day":"2024-02-10"}','ececcc77a849','2026-12-25 10:45:04.953000',1.0,1.0,1);
INSERT INTO "scores" VALUES('check','revenue','{"day":"2024-02-11"}','ececcc77a849','2026-12-25 10:45:04.961000',1.0,1.0,1);
INSERT INTO "scores" VALUES('profile','feed','','72e630c4c23e','2026-12-25 10:45:09.033537',9.36111111111111227067e-01,1.0,0);
CREATE TABLE segments (
	id BIGINT NOT NULL, 
	attribute TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (id, attribute)
);
INSERT INTO "segments" VALUES(1188071263707604335,'channel','web');
INSERT INTO "segments" VALUES(2436567145162181184,'channel','shop');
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
INSERT INTO "violation_counts" VALUES('',3600,'2024-03-01 12:00:00.000000',4199980519420411622,7571412580741862736,'FAIL','',6,6);
INSERT INTO "violation_counts" VALUES('',86400,'2024-03-01 00:00:00.000000',4199980519420411622,7571412580741862736,'FAIL','',9,9);
INSERT INTO "violation_counts" VALUES('channel',3600,'2024-03-01 12:00:00.000000',4199980519420411622,7571412580741862736,'FAIL','web',5,5);
INSERT INTO "violation_counts" VALUES('channel',86400,'2024-03-01 00:00:00.000000',4199980519420411622,7571412580741862736,'FAIL','web',6,6);
INSERT INTO "violation_counts" VALUES('',3600,'2024-03-01 12:00:00.000000',8230528730103732720,7571412580741862736,'FAIL','',3,3);
INSERT INTO "violation_counts" VALUES('',86400,'2024-03-01 00:00:00.000000',8230528730103732720,7571412580741862736,'FAIL','',4,4);
INSERT INTO "violation_counts" VALUES('channel',3600,'2024-03-01 12:00:00.000000',8230528730103732720,7571412580741862736,'FAIL','web',3,3);
INSERT INTO "violation_counts" VALUES('channel',86400,'2024-03-01 00:00:00.000000',8230528730103732720,7571412580741862736,'FAIL','web',3,3);
INSERT INTO "violation_counts" VALUES('channel',3600,'2024-03-01 12:00:00.000000',4199980519420411622,7571412580741862736,'FAIL','shop',1,1);
INSERT INTO "violation_counts" VALUES('channel',86400,'2024-03-01 00:00:00.000000',4199980519420411622,7571412580741862736,'FAIL','shop',3,3);
INSERT INTO "violation_counts" VALUES('',3600,'2024-03-01 13:00:00.000000',2968371171168200048,7571412580741862736,'WARN','',20,20);
INSERT INTO "violation_counts" VALUES('',86400,'2024-03-01 00:00:00.000000',2968371171168200048,7571412580741862736,'WARN','',20,20);
INSERT INTO "violation_counts" VALUES('channel',3600,'2024-03-01 13:00:00.000000',2968371171168200048,7571412580741862736,'WARN','shop',12,12);
INSERT INTO "violation_counts" VALUES('channel',86400,'2024-03-01 00:00:00.000000',2968371171168200048,7571412580741862736,'WARN','shop',12,12);
INSERT INTO "violation_counts" VALUES('',3600,'2024-03-01 13:00:00.000000',4199980519420411622,7571412580741862736,'FAIL','',3,3);
INSERT INTO "violation_counts" VALUES('channel',3600,'2024-03-01 13:00:00.000000',4199980519420411622,7571412580741862736,'FAIL','shop',2,2);
INSERT INTO "violation_counts" VALUES('channel',3600,'2024-03-01 13:00:00.000000',2968371171168200048,7571412580741862736,'WARN','web',8,8);
INSERT INTO "violation_counts" VALUES('channel',86400,'2024-03-01 00:00:00.000000',2968371171168200048,7571412580741862736,'WARN','web',8,8);
INSERT INTO "violation_counts" VALUES('',3600,'2024-03-01 13:00:00.000000',8230528730103732720,7571412580741862736,'FAIL','',1,1);
INSERT INTO "violation_counts" VALUES('channel',3600,'2024-03-01 13:00:00.000000',8230528730103732720,7571412580741862736,'FAIL','shop',1,1);
INSERT INTO "violation_counts" VALUES('channel',86400,'2024-03-01 00:00:00.000000',8230528730103732720,7571412580741862736,'FAIL','shop',1,1);
INSERT INTO "violation_counts" VALUES('channel',3600,'2024-03-01 13:00:00.000000',4199980519420411622,7571412580741862736,'FAIL','web',1,1);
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
INSERT INTO "violations" VALUES(1,6,'2024-03-01 12:01:00.000000',7571412580741862736,4199980519420411622,1188071263707604335,'FAIL','$.items[0].qty','0 is too few');
INSERT INTO "violations" VALUES(2,4,'2024-03-01 12:03:00.000000',7571412580741862736,8230528730103732720,1188071263707604335,'FAIL','$.email','*** is no address');
INSERT INTO "violations" VALUES(3,6,'2024-03-01 12:11:00.000000',7571412580741862736,4199980519420411622,1188071263707604335,'FAIL','$.items[0].qty','0 is too few');
INSERT INTO "violations" VALUES(4,6,'2024-03-01 12:21:00.000000',7571412580741862736,4199980519420411622,1188071263707604335,'FAIL','$.items[0].qty','0 is too few');
INSERT INTO "violations" VALUES(5,4,'2024-03-01 12:28:00.000000',7571412580741862736,8230528730103732720,1188071263707604335,'FAIL','$.email','*** is no address');
INSERT INTO "violations" VALUES(6,6,'2024-03-01 12:31:00.000000',7571412580741862736,4199980519420411622,2436567145162181184,'FAIL','$.items[0].qty','0 is too few');
INSERT INTO "violations" VALUES(7,6,'2024-03-01 12:41:00.000000',7571412580741862736,4199980519420411622,1188071263707604335,'FAIL','$.items[0].qty','0 is too few');
INSERT INTO "violations" VALUES(8,6,'2024-03-01 12:51:00.000000',7571412580741862736,4199980519420411622,1188071263707604335,'FAIL','$.items[0].qty','0 is too few');
INSERT INTO "violations" VALUES(9,4,'2024-03-01 12:53:00.000000',7571412580741862736,8230528730103732720,1188071263707604335,'FAIL','$.email','*** is no address');
INSERT INTO "violations" VALUES(10,3,'2024-03-01 13:00:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(11,3,'2024-03-01 13:01:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(11,6,'2024-03-01 13:01:00.000000',7571412580741862736,4199980519420411622,2436567145162181184,'FAIL','$.items[0].qty','0 is too few');
INSERT INTO "violations" VALUES(12,3,'2024-03-01 13:02:00.000000',7571412580741862736,2968371171168200048,1188071263707604335,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(13,3,'2024-03-01 13:03:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(14,3,'2024-03-01 13:04:00.000000',7571412580741862736,2968371171168200048,1188071263707604335,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(15,3,'2024-03-01 13:05:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(16,3,'2024-03-01 13:06:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(17,3,'2024-03-01 13:07:00.000000',7571412580741862736,2968371171168200048,1188071263707604335,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(18,3,'2024-03-01 13:08:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(19,3,'2024-03-01 13:09:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(20,3,'2024-03-01 13:10:00.000000',7571412580741862736,2968371171168200048,1188071263707604335,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(21,3,'2024-03-01 13:11:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(21,6,'2024-03-01 13:11:00.000000',7571412580741862736,4199980519420411622,2436567145162181184,'FAIL','$.items[0].qty','0 is too few');
INSERT INTO "violations" VALUES(22,3,'2024-03-01 13:12:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(23,3,'2024-03-01 13:13:00.000000',7571412580741862736,2968371171168200048,1188071263707604335,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(24,3,'2024-03-01 13:14:00.000000',7571412580741862736,2968371171168200048,1188071263707604335,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(25,3,'2024-03-01 13:15:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(26,3,'2024-03-01 13:16:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(27,3,'2024-03-01 13:17:00.000000',7571412580741862736,2968371171168200048,1188071263707604335,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(28,3,'2024-03-01 13:18:00.000000',7571412580741862736,2968371171168200048,2436567145162181184,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(28,4,'2024-03-01 13:18:00.000000',7571412580741862736,8230528730103732720,2436567145162181184,'FAIL','$.email','*** is no address');
INSERT INTO "violations" VALUES(29,3,'2024-03-01 13:19:00.000000',7571412580741862736,2968371171168200048,1188071263707604335,'WARN','$.total',NULL);
INSERT INTO "violations" VALUES(30,6,'2024-03-01 13:21:00.000000',7571412580741862736,4199980519420411622,1188071263707604335,'FAIL','$.items[0].qty','0 is too few');
CREATE INDEX findings_by_time ON findings (time);
CREATE INDEX findings_by_name ON findings (kind, name, time);
CREATE INDEX findings_unsent ON findings (send_after);
CREATE INDEX scores_by_time ON scores (kind, name, time);
CREATE VIEW dim_definition AS SELECT id AS definition_id, kind, name, version, first_seen, content FROM definitions;
CREATE VIEW fact_finding AS
        SELECT f.id AS finding_id, f.time, d.id AS definition_id, f.kind, f.name, f.version, f.status, f.message,
               f.details
        FROM findings f LEFT JOIN definitions d ON d.kind = f.kind AND d.name = f.name AND d.version = f.version;
CREATE INDEX segments_by_value ON segments (attribute, value, id);
CREATE INDEX records_by_key ON records (record_key);
CREATE INDEX records_by_time ON records (time);
CREATE INDEX records_by_source ON records (stream_id, source_partition, source_offset);
CREATE INDEX violations_by_time ON violations (time, record_id, number, stream_id, rule_id, segment_id, status);
CREATE INDEX violations_by_rule ON violations (rule_id, time, record_id, number, stream_id, segment_id, status);
CREATE INDEX violations_by_segment ON violations (segment_id, time);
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
CREATE INDEX check_runs_by_time ON check_runs (started);
CREATE INDEX check_runs_by_check ON check_runs (check_name, id);
CREATE INDEX check_runs_by_occasion ON check_runs (occasion, check_name);
CREATE VIEW fact_check_run AS
SELECT id AS run_id, definition_id, group_name, check_name, cause, started, finished, day, parameters,
       status, error, passed, warned, failed, skipped
FROM check_runs
WHERE NOT is_replaced;
CREATE VIEW fact_check_result AS
SELECT run.run_id, run.definition_id, run.group_name, run.check_name, run.started, run.day,
       result.dimensions, result.value, result.base1, result.base2, result.low, result.high, result.status
FROM check_results result JOIN fact_check_run run ON run.run_id = result.run_id;
CREATE INDEX profile_windows_by_age ON profile_windows (stored);
CREATE UNIQUE INDEX profile_windows_by_name ON profile_windows (name, number);
CREATE VIEW fact_profile_window AS
SELECT name AS profile, number AS window_number, season, definition_id, started, ended, records, unreadable,
       conformance, deviates
FROM profile_windows;
CREATE VIEW fact_profile_statistic AS
SELECT w.name AS profile, w.number AS window_number, w.season, w.definition_id, w.started, w.ended, s.field,
       s.conformance, s.size, s.nulls, s.distinct_values, s.minimum, s.maximum, s.mean, s.median, s.stddev, s.mad
FROM profile_statistics s JOIN profile_windows w ON w.id = s.window_id;
CREATE INDEX console_revisions_by_file ON console_revisions (kind, file, id);
COMMIT;
