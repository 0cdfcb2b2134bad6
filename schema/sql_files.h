/* The .sql files under schema/, compiled in. Each array is in name order and ends with NULL. */
#pragma once

/* Script N (from 1) takes the fact tables from format version N - 1 to N. */
extern const char *const migration_scripts[];

/* Tables named derived_* and the public views. Both are made anew whenever these scripts change. */
extern const char *const derived_scripts[];
