/* The readers of each form in which a dump may hold its tasks. They run on worker threads. */
#pragma once

#include "collectors/ascend/sink.h"

/* Each gives all of the dump's tasks to the sink, until that asks it to stop. */
bool task_table_read(const struct dump *dump, struct sink *sink, struct error *error);
bool database_read_tasks(const struct dump *dump, struct sink *sink, struct error *error);
bool timeline_read_tasks(const struct dump *dump, struct sink *sink, struct error *error);
bool kernel_profile_read(const struct dump *dump, struct sink *sink, struct error *error);
bool mindspore_read(const struct dump *dump, struct sink *sink, struct error *error);

/* Each adds the launches and spans of the dump's host parts to the sink's host. */
bool database_read_host(const struct dump *dump, struct sink *sink, struct error *error);
bool timeline_read_host(const struct dump *dump, struct sink *sink, struct error *error);

/* Each sets the dump's metric group and first task. Faults are left for the reader to report. */
void task_table_survey(struct dump *dump);
void database_survey(struct dump *dump);

extern const struct csv_layout task_table_layout;
extern const struct csv_layout kernel_info_layout, kernel_cores_layout;
extern const struct csv_layout mindspore_ops_layout, mindspore_times_layout;

/* Whether a timeline's event of this name and "Task Type" is a kernel. */
bool timeline_is_kernel(const char *name, const char *task_type);
