/*
 * Packs the spool's lines of changes into receipts. The result depends on the lines alone, so a
 * file that is shipped twice gives the same receipts, which the log stores once.
 */
#ifndef VERIFY_STATE_SPOOL_PACK_H
#define VERIFY_STATE_SPOOL_PACK_H

#include "base/document.h"

/* Set `batch`, to which finished receipts are added, and zero the rest. */
struct packer {
    json_t *batch;
    size_t batch_bytes; /* about how much they take as JSON; the caller may reset it */
    json_t *headers;    /* the header of each writer, by its id */
    struct pack *packs;
    size_t pack_count;
    struct buffer path;
    bool is_sealed;
};

void packer_clear(struct packer *packer);

/* Any line that is not JSON. One that is torn, or has no header, is skipped. */
MUST_CHECK remit_status packer_add_line(struct packer *packer, struct span line, remit_error *err);

/* Finishes one receipt of `run`, or of any run for NULL. *found is false if none was left. */
MUST_CHECK remit_status packer_finish_one(struct packer *packer, const char *run, bool *found,
                                          remit_error *err);

#endif
