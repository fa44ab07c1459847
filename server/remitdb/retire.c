/* Taking a replica or a person's host that is gone off the hosts that are waited for. */
#include "remitdb/remitdb.h"

#include "base/clock.h"
#include "base/text.h"
#include "domain/roster.h"
#include "store/host_table.h"

remit_status run_retire(struct job *job, remit_error *err)
{
    SCOPED_SQL sql = NULL;
    bool found = false;
    TRY(job_connect(job, job->address, &sql, err));
    TRY(sql_begin(sql, err));
    if (text_is_printable(job->operand))
        TRY(host_row_retire(sql, job->operand, clock_now(), &found, err));
    if (!found)
        return FAIL(err, REMIT_NOT_FOUND,
                    "no replica and no person's host is named \"%.100s\"; see remit audit hosts",
                    job->operand);
    TRY(job_record(job, sql, "retire", json_pack("{s:s+}", "target", ROSTER_RETIRED, job->operand),
                   err));
    buffer_printf(&job->output, "retired %s\n", job->operand);
    return sql_exec(sql, "COMMIT", err);
}
