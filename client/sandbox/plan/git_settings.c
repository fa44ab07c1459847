/* Copies of the system's and the user's git settings, where the originals would be misread. */
#include "sandbox/plan/git.h"
