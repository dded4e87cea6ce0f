#include <stdio.h>

#include "cli/certificates.h"
#include "cli/command.h"
#include "policy/config.h"
#include "proxy/proxy.h"

enum exit_code command_check(const struct command *command, int argc, char **argv)
{
    INVOCATION invocation = {0};
    if (!invocation_read(&invocation, command, NULL, NULL, argc, argv))
        return EXIT_MISUSED;
    struct policy *policy = NULL;
    struct problem problem;
    if (config_read(invocation.config, UNSET_IS_ERROR, &policy, &problem) != OK)
        return command_fail(&problem);
    enum status status = proxy_adopt_site(policy->site, 1, &problem);
    struct certificates *certificates = NULL;
    if (status == OK)
        status = certificates_load(&policy->site->settings, &certificates, &problem);
    certificates_free(certificates);
    if (status == OK)
        printf("%s is valid. Upstreams: %zu, routes: %zu, plans: %zu, tenants: %zu, keys: %zu.\n",
               invocation.config, policy->site->upstream_count, policy->site->route_count,
               policy->owners[SCOPE_PLAN].count, policy->owners[SCOPE_TENANT].count,
               policy->owners[SCOPE_KEY].count);
    else
        problem_set(&problem, status, "%s: %s", invocation.config, problem.message);
    policy_free(policy);
    return status == OK ? EXIT_DONE : command_fail(&problem);
}
