/* Runs a target on each file that is named, in builds without libFuzzer. */
#include "fuzz.h"

#include "base/file.h"

#include <stdio.h>

int main(int argc, char *argv[])
{
    REQUIRE(argc > 1);
    for (int i = 1; i < argc; i++) {
        SCOPED(buffer) input = {0};
        (void)fprintf(stderr, "%s\n", argv[i]);
        OK(file_read(argv[i], DOCUMENT_MAX, &input, &error));
        LLVMFuzzerTestOneInput((const uint8_t *)buffer_text(&input), input.len);
    }
    return EXIT_SUCCESS;
}
