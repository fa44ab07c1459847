/* Pins, which bind a token to a file's content. */
#ifndef VERIFY_PIN_H
#define VERIFY_PIN_H

#include "base/document.h"

/* {"file":path,"sha256":HEX} for what the file holds now. */
MUST_CHECK remit_status pin_make(const char *path, json_t **out, remit_error *err);

#endif
