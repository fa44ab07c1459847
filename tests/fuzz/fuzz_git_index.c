/* A repository's index, which a command may have written. */
#include "fuzz.h"

#include "git/index.h"

#include <stdio.h>

void fuzz_one(struct span input)
{
    static const size_t object_name_sizes[] = {20, 32};
    static struct git_repository repository;
    put_file("git/index", input);
    (void)snprintf(repository.git_directory, PATH_MAX, "%s/git", scratch());
    for (size_t i = 0; i < COUNT(object_name_sizes); i++) {
        struct git_index_query queries[] = {{"src/"}, {"src/main.c"}, {"\xff\xff"}};
        repository.object_name_size = object_name_sizes[i];
        if (passes(git_index_search(&repository, queries, COUNT(queries), &error)))
            REQUIRE(queries[0].is_tracked || !queries[1].is_tracked);
    }
}
