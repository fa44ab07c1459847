/* What git must be told about the files that a view hides. */
#include "sandbox/plan/view.h"

remit_status view_tell_git(struct view *view, remit_error *err)
{
    (void)view, (void)err;
    return REMIT_OK;
}
