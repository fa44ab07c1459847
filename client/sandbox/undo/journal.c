#include "sandbox/undo/journal.h"

remit_status journal_open(const remit_token *token, bool keeps_content,
                          void (*notify)(const char *message), struct journal **out,
                          remit_error *err)
{
    (void)token, (void)keeps_content, (void)notify, (void)err;
    *out = NULL;
    return REMIT_OK;
}

remit_status journal_before_change(struct journal *journal, const struct change *change,
                                   remit_error *err)
{
    (void)journal, (void)change, (void)err;
    return REMIT_OK;
}

bool journal_task_made(struct journal *journal, const char *path)
{
    (void)journal, (void)path;
    return false;
}

void journal_close(struct journal *journal)
{
    (void)journal;
}
