/* The environment variables and credentials on which two policies could differ. */
#include "policy/diff/probe.h"

#include "scope/kind.h"

void probe_variables(struct comparison *comparison)
{
    SCOPE_FOREACH(entry, &comparison->all)
        if (entry->kind == KIND_ENV && !env_is_reserved(entry->name))
            probe(comparison, (struct action){KIND_ENV, .name = entry->name});
    probe(comparison, (struct action){KIND_ENV, .name = comparison->unused_word});
}

void probe_credentials(struct comparison *comparison)
{
    SCOPE_FOREACH(entry, &comparison->all)
        if (entry->kind == KIND_CREDENTIAL)
            probe(comparison, (struct action){KIND_CREDENTIAL, .name = entry->name});
    probe(comparison, (struct action){KIND_CREDENTIAL, .name = comparison->unused_word});
}
