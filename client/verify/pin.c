#include "verify/pin.h"

#include <fcntl.h>
#include <sodium.h>
#include <sys/stat.h>

enum {
    READ_STEP = 16 * 1024
};

remit_status pin_make(const char *path, json_t **out, remit_error *err)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot read it");
    if (!S_ISREG(info.st_mode))
        return FAIL_INPUT(err, "only a regular file can be pinned");

    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    unsigned char chunk[READ_STEP];
    for (ssize_t got; (got = read(fd, chunk, sizeof chunk)) != 0;) {
        if (got < 0)
            return FAIL_ERRNO(err, REMIT_SETUP, "cannot read it");
        crypto_hash_sha256_update(&state, chunk, (size_t)got);
    }
    unsigned char digest[crypto_hash_sha256_BYTES];
    char hex[2 * sizeof digest + 1];
    crypto_hash_sha256_final(&state, digest);
    sodium_bin2hex(hex, sizeof hex, digest, sizeof digest);
    *out = json_pack("{s:s,s:s}", "file", path, "sha256", hex);
    return *out == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}
