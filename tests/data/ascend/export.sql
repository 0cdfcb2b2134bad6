-- A small ascend_pytorch_profiler.db: a matmul in an mstx module range, and a collective.
PRAGMA journal_mode = WAL;
CREATE TABLE STRING_IDS (id INTEGER PRIMARY KEY, value TEXT);
INSERT INTO STRING_IDS VALUES
    (1, 'aclnnMm_MatMulCommon_MatMulV2'), (2, 'MatMulV2'), (3, 'AI_CORE'), (4, '"8,64;64,32"'),
    (5, 'FLOAT16;FLOAT16'), (6, '"8,32"'), (7, 'FLOAT16'), (8, 'aic_read_main_memory_datas(KB)'),
    (9, 'aic_write_main_memory_datas'), (10, 'aten::mm'), (11, 'aclnnMm'), (12, 'up_proj'),
    (13, 'Module'), (14, 'hcom_allReduce__1_0_1');
CREATE TABLE NPU_INFO (id INTEGER, name TEXT);
INSERT INTO NPU_INFO VALUES (0, 'Ascend910B4');
CREATE TABLE TASK (startNs INTEGER, endNs INTEGER, deviceId INTEGER, connectionId INTEGER,
                   globalTaskId INTEGER, streamId INTEGER);
INSERT INTO TASK VALUES (1750000000000100001, 1750000000000104001, 0, 50, 1, 2),
                        (1750000000000110000, 1750000000000110020, 0, 51, 2, 2);
CREATE TABLE COMPUTE_TASK_INFO (name INTEGER, globalTaskId INTEGER PRIMARY KEY, blockNum INTEGER,
                                taskType INTEGER, opType INTEGER, inputShapes INTEGER,
                                inputDataTypes INTEGER, outputShapes INTEGER,
                                outputDataTypes INTEGER);
INSERT INTO COMPUTE_TASK_INFO VALUES (1, 1, 20, 3, 2, 4, 5, 6, 7);
CREATE TABLE TASK_PMU_INFO (globalTaskId INTEGER, name INTEGER, value NUMERIC);
INSERT INTO TASK_PMU_INFO VALUES (1, 8, 5.125), (1, 9, 0.5);
CREATE TABLE COMMUNICATION_OP (opName INTEGER, startNs INTEGER, endNs INTEGER, connectionId INTEGER);
INSERT INTO COMMUNICATION_OP VALUES (14, 1750000000000120000, 1750000000000150000, 52);
CREATE TABLE PYTORCH_API (startNs TEXT, endNs TEXT, globalTid INTEGER, connectionId INTEGER,
                          name INTEGER, sequenceNumber INTEGER, fwdThreadId INTEGER, type INTEGER);
INSERT INTO PYTORCH_API VALUES
    ('1750000000000002000', '1750000000000008000', 38654705673, NULL, 10, 3, 0, 50001),
    ('1750000000000003000', '1750000000000004000', 38654705673, 0, 11, -1, 0, 50001);
CREATE TABLE CONNECTION_IDS (id INTEGER, connectionId INTEGER);
INSERT INTO CONNECTION_IDS VALUES (0, 50);
CREATE TABLE MSTX_EVENTS (startNs INTEGER, endNs INTEGER, eventType INTEGER, message INTEGER,
                          globalTid INTEGER, domainId INTEGER);
INSERT INTO MSTX_EVENTS VALUES (1750000000000001000, 1750000000000009000, 2, 12, 38654705673, 13);
