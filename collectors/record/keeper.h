/* A process between memprof and a program that must leave nothing behind. It adopts the program's
 * orphans, so it also finds workers that have moved to a session of their own. */
#pragma once

#include <sys/types.h>

/* Runs in the keeper. Gives the program's id, or -1 and errno. */
typedef pid_t program_starter(void *context);

/* The keeper kills all that the program started when that exits, when the keeper gets SIGTERM, and
 * when memprof dies. It then exits with the program's status, as a shell would give it. It has no
 * controlling terminal. -1 and errno if the program cannot be started. */
pid_t keeper_start(program_starter *start, void *context);
