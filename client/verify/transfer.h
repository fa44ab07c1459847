/*
 * Handing a verified token to another of Remit's own processes. What is written holds no macaroon
 * signature, and so is no credential. The reader checks nothing: it must trust the writer.
 */
#ifndef VERIFY_TRANSFER_H
#define VERIFY_TRANSFER_H

#include "base/buffer.h"

void token_export(const remit_token *token, struct buffer *out);

/* The token's verifier has no keys. Free it with remit_token_free. */
MUST_CHECK remit_status token_import(struct span exported, remit_token **out, remit_error *err);

/* Does `token` hide one of Remit's own files that `other` does not? */
bool token_reserves_more(const remit_token *token, const remit_token *other);

/*
 * Makes a renewal or a narrowing of `origin` hide the same files, such as the one that `origin`
 * came from, and refuses a token of another task. Nothing else may be using `token` yet.
 */
MUST_CHECK remit_status token_inherit(remit_token *token, const remit_token *origin,
                                      remit_error *err);

/* Authenticates `text` in the home of `origin`, and then does token_inherit(). */
MUST_CHECK remit_status token_derive(const remit_token *origin, struct span text, remit_token **out,
                                     remit_error *err);

#endif
