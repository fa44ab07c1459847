/* Reading the files in which harnesses keep their settings. No error quotes a value. */
#ifndef ADAPTERS_PROFILE_FORMATS_H
#define ADAPTERS_PROFILE_FORMATS_H

#include "base/document.h"

/* An object, which may have comments and trailing commas. Blank text is an empty one. */
MUST_CHECK remit_status format_parse_json(struct span text, bool allows_duplicates, json_t **out,
                                          remit_error *err);

/*
 * Both add to the object `into`. TOML gives its tables and strings, and any other value as the text
 * that was written; arrays are left out.
 */
MUST_CHECK remit_status format_parse_toml(struct span text, json_t *into, remit_error *err);

/* Chooses by the end of `name`: .toml, .env, or else JSON. */
MUST_CHECK remit_status format_parse(const char *name, struct span text, json_t **out,
                                     remit_error *err);

#endif
