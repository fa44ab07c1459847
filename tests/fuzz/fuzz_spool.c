/* The spool. The input is what other writers left in a grant's file, torn lines and all. */
#include "fuzz.h"

#include "base/file.h"
#include "verify/state/home.h"
#include "verify/state/spool.h"

#include <fcntl.h>

#define DIRECTORY "home/" HOME_RECEIPTS "/" GRANT_ID

static void append(const json_t *receipt)
{
    SCOPED(buffer) line = {0};
    spool_add_line(&line, receipt);
    OK(spool_append(home(), &(struct spool_entry){GRANT_ID, buffer_span(&line)}, &error));
}

void fuzz_one(struct span input)
{
    SCOPED_STRING text = expand(input);
    json_auto_t *first = json_pack("{s:o}", "target", document_safe_string(text, 100));
    json_auto_t *last = json_pack("{s:s}", "id", "last");
    append(first);
    SCOPED_FD fd = open(DIRECTORY "/lines", O_WRONLY | O_APPEND | O_CLOEXEC);
    REQUIRE(file_write_fd(fd, input));
    append(last);

    /* Whatever lies between them costs neither, and nothing is sent twice. */
    json_auto_t *sent = empty_spool();
    size_t count = json_array_size(sent);
    /* Lines of changes are packed into receipts that follow the others. */
    while (count > 0 && json_object_get(json_array_get(sent, count - 1), "changes") != NULL)
        count--;
    REQUIRE(count >= 2 && json_equal(json_array_get(sent, 0), first) &&
            json_equal(json_array_get(sent, count - 1), last));
    for (size_t i = 0; i < count; i++)
        REQUIRE(json_is_object(json_array_get(sent, i)));
    REQUIRE(file_is_absent(DIRECTORY) && file_is_absent(DIRECTORY ".sending"));
}
