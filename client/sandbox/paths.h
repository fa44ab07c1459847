/* The paths that exist only inside a sandbox. */
#ifndef SANDBOX_PATHS_H
#define SANDBOX_PATHS_H

#include "shell/scratch.h" /* for VIEW_HOME and VIEW_SPARE_TMP */

#define VIEW_FINAL_DIRECTORY "/dev/shm/.remit-directory-" /* and an id */
#define VIEW_PARTS "/dev/.remit"                          /* masks and helper files */

/* Closing one of these descriptors stops at the supervisor. See sandbox/changes/stand_in.c. */
enum {
    STAND_IN_FIRST_FD = 1008,
    STAND_IN_FDS = 8
};

#define BROKER_OWN_NAME "remit" /* the name that is the shim in every sandbox that has one */
#define BROKER_SOCKET VIEW_PARTS "/broker"
#define BROKER_SHIM VIEW_PARTS "/shim"
#define BROKER_NAMES VIEW_PARTS "/bin"

#endif
