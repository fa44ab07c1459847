#include "git/config.h"

remit_status git_config_parse(struct span text, git_setting_visitor *visit, void *context,
                              remit_error *err)
{
    (void)text, (void)visit, (void)context;
    return FAIL_INPUT(err, "git's settings cannot be read");
}
