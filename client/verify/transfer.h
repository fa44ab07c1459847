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
 * For a token that takes the place of `earlier` in a sandbox, and that nothing else uses yet: it
 * goes on hiding the same files, and belongs to the same running task unless it is narrowed.
 */
MUST_CHECK remit_status token_inherit(remit_token *token, const remit_token *earlier,
                                      remit_error *err);

/* Authenticates a renewal or a narrowing of `earlier` in its home, and does token_inherit(). */
MUST_CHECK remit_status token_derive(const remit_token *earlier, struct span text,
                                     remit_token **out, remit_error *err);

#endif
