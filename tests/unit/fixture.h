/*
 * What the unit tests share. Each test runs in its own process and scratch directory.
 *
 * The JSON, paths, caveats, actions and parts of messages that a helper here is given go through
 * expand(). All that a helper returns is freed when the test ends.
 */
#ifndef UNIT_FIXTURE_H
#define UNIT_FIXTURE_H

#include "base/document.h"
#include "issue/signer.h"
#include "issue/token.h"
#include "token/macaroon.h"

#include <check.h>
#include <remit/remit.h>

#define GRANT_ID "0123456789abcdef0123456789abcdef"

/* Each file defines this. Returning false skips the file. */
bool add_tests(TCase *tests);

/* Runs `test` once for each row, whose index is `_i`. */
#define ADD_ROWS(tests, test, rows) tcase_add_loop_test(tests, test, 0, (int)COUNT(rows))

/* Where the calls under test explain their failures. */
extern remit_error error;

/* Requires a status and, unless it is NULL, a part of the message. */
#define EXPECT(call, status, part) expect_at(__FILE__, __LINE__, call, status, part)
#define OK(call) EXPECT(call, REMIT_OK, NULL)
void expect_at(const char *file, int line, remit_status got, remit_status wanted, const char *part);

/* Keeps tables readable: ' becomes ", ` becomes ', and $W becomes the scratch directory. */
const char *expand(const char *text);
PRINTF(1, 2) const char *format(const char *pattern, ...);
const char *repeat(const char *text, size_t times);
json_t *parse(const char *json);

/* Frees `string` when the test ends. */
char *keep(char *string);

/* "d/" is a directory, "l -> t" a link, "x*" a script, and any other a file that holds its name. */
void make_tree(const char *const entries[]);
#define TREE(...) make_tree((const char *const[]){__VA_ARGS__, NULL})
const char *content_of(const char *path);

/* The service's keys, and a verifier for them whose home is $W/home. */
const struct mint_keys *service_keys(void);
remit_verifier *verifier(void);

/* `terms` are the fields of a request, such as "'allow':{...}". */
const char *mint(const char *terms);
const char *narrow(const char *text, const char *terms);

/* Appends a caveat as any macaroon library would, without judging it. */
const char *append(const char *text, const char *caveat);

struct bundle *bundle_of(const char *text);
const char *text_of(const struct bundle *bundle);

remit_status verify(const char *text);
remit_token *token_of(const char *text);

/*
 * Asks "read PATH", "write PATH", "exec WORDS", "net HOST|URL", "tool NAME [JSON]" "env NAME",
 * "http METHOD URL" or "credential NAME".
 */
remit_status ask(const remit_token *token, const char *action);

/* Empties the spool of $W/home into an array. */
json_t *empty_spool(void);

#endif
