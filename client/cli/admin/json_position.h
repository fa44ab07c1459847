/* From a JSON path such as allow.read[2] to its line and column, which the parser does not keep. */
#ifndef CLI_ADMIN_JSON_POSITION_H
#define CLI_ADMIN_JSON_POSITION_H

#include "base/document.h"

/* Gives each finding the "line" and "column" of its "place" in `text`, which is valid JSON. */
MUST_CHECK remit_status json_position_add(struct span text, json_t *findings, remit_error *err);

#endif
