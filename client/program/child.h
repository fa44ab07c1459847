/* Running one function in a forked child, such as one that must enter new namespaces. */
#ifndef PROGRAM_CHILD_H
#define PROGRAM_CHILD_H

#include "base/error.h"

/* It may set `*fd`, which starts at -1, to a descriptor for the parent. */
typedef remit_status child_work(void *context, int *fd, remit_error *err);

/* Waits for the child, and gives its status. With `fd`, a success must bring a descriptor. */
MUST_CHECK remit_status child_run(child_work *work, void *context, int *fd, remit_error *err);

#endif
