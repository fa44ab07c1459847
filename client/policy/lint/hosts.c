/* Lint: hosts that anyone can own or post to, and what could be sent to them. */
#include "policy/lint/linter.h"

#include "base/text.h"
#include "scope/path.h"

/* Domains under which anyone can have a name. */
static const char shared_domains[] =
    "amazonaws.com cloudfront.net elasticbeanstalk.com amplifyapp.com on.aws "
    "awsapprunner.com azurewebsites.net azureedge.net azurefd.net azurestaticapps.net azure.com "
    "cloudapp.azure.com cloudapp.net windows.net core.windows.net blob.core.windows.net "
    "web.core.windows.net trafficmanager.net sharepoint.com appspot.com run.app a.run.app web.app "
    "cloudfunctions.net firebaseapp.com firebaseio.com googleapis.com storage.googleapis.com "
    "googleusercontent.com blogspot.com github.io githubusercontent.com github.dev app.github.dev "
    "gitlab.io bitbucket.io codeberg.page sourceforge.io readthedocs.io gitbook.io gitpod.io "
    "pages.dev workers.dev r2.dev trycloudflare.com herokuapp.com netlify.app vercel.app now.sh "
    "fly.dev onrender.com railway.app up.railway.app deno.dev surge.sh glitch.me repl.co "
    "replit.app "
    "replit.dev pythonanywhere.com streamlit.app hf.space modal.run supabase.co fastly.net "
    "digitaloceanspaces.com ondigitalocean.app linodeobjects.com backblazeb2.com aliyuncs.com "
    "wordpress.com wixsite.com weebly.com webflow.io myshopify.com notion.site neocities.org "
    "ngrok.io ngrok.app ngrok.dev ngrok-free.app ngrok-free.dev loca.lt serveo.net ts.net "
    "duckdns.org dyndns.org no-ip.org ddns.net nip.io sslip.io eu.org js.org";

/* The second names under which a country's domain sells third ones, as in co.uk. */
static const char registry_labels[] = "ac co com edu go gob gov ltd me ne net or org plc";

/* Sites that take an upload from anyone, and show it to anyone. */
static const char drop_sites[] =
    "pastebin.com paste.ee dpaste.org hastebin.com termbin.com 0x0.st transfer.sh file.io "
    "gofile.io catbox.moe webhook.site requestbin.com pipedream.net gist.github.com";

/* A cloud machine hands its own credentials to whoever asks these. */
static const char metadata_hosts[] =
    "169.254.169.254 169.254.170.2 100.100.100.200 fd00:ec2::254 metadata.google.internal";

/* Installed software, which is no one's secret. */
static const char *const public_trees[] = {"/usr", "/bin",           "/sbin",
                                           "/lib", "/lib64",         "/nix",
                                           "/dev", "/etc/ssl/certs", "/etc/resolv.conf"};

/*
 * A service or a region of a cloud, such as s3.eu-west-1.amazonaws.com, is shared as the cloud is.
 */
static bool is_shared(const char *domain)
{
    if (!string_ends(domain, ".amazonaws.com"))
        return lint_word_in(span_of(domain), shared_domains);
    const char *second = strchr(domain, '.') + 1;
    return string_starts(domain, "s3.") || string_starts(domain, "execute-api.") ||
           string_equal(second, "amazonaws.com") || string_equal(second, "compute.amazonaws.com") ||
           string_equal(second, "elb.amazonaws.com");
}

/* What a wildcard spans, if strangers own names under it. Otherwise NULL. */
static const char *wide_domain(const char *host)
{
    if (!string_starts(host, "*.") || string_equal(host, "*.localhost"))
        return NULL;
    struct span rest = span_of(host + 2);
    struct span first;
    if (!span_split(&rest, '.', &first))
        return "a whole top-level domain";
    if (rest.len == 2 && lint_word_in(first, registry_labels))
        return "a public suffix, as wide as a top-level domain";
    return is_shared(host + 2) ? "a shared-hosting domain" : NULL;
}

static bool is_private(const struct linter *linter, const struct lint_item *item)
{
    static const char *const secret_words[] = {"TOKEN", "SECRET", "PASSWORD", "_KEY", "CREDENTIAL"};
    const char *name = item->entry.name;
    for (size_t i = 0; item->entry.kind == KIND_ENV && i < COUNT(secret_words); i++)
        if (strstr(name, secret_words[i]) != NULL)
            return lint_grants(linter, item, KIND_ENV);
    for (size_t i = 0; i < COUNT(public_trees); i++)
        if (path_is_within(name, public_trees[i]))
            return false;
    const bool is_scratch = (path_is_within(name, "/tmp") && path_depth(name) <= 2) ||
                            (path_is_within(name, "/var/tmp") && path_depth(name) <= 3);
    return !is_scratch && lint_grants(linter, item, KIND_READ);
}

static const struct lint_item *find_private(const struct linter *linter)
{
    ITEM_FOREACH(item, linter)
        if (is_private(linter, item) && !lint_needs_approval(linter, item))
            return item;
    return NULL;
}

void lint_hosts(struct linter *linter)
{
    const struct lint_item *private = find_private(linter);
    ITEM_FOREACH(item, linter) {
        if (!lint_grants(linter, item, KIND_HTTP))
            continue;
        const char *host = item->entry.name;
        const char *wide = wide_domain(host);
        const char *site = string_starts(host, "*.") ? host + 2 : host;
        if (wide != NULL)
            lint_report_item(linter, LINT_WIDE_DOMAIN, item,
                             "name the hosts, or a domain of your own",
                             "is a wildcard over %s, where anyone can get a name", wide);
        if (lint_word_in(span_of(host), metadata_hosts))
            lint_report_item(linter, LINT_CREDENTIALS, item,
                             "remove it, and give the task a credential of its own",
                             "puts credentials within reach: it is a cloud's metadata service");
        if (private != NULL && (wide != NULL || string_equal(host, ENTRY_ANY) ||
                                lint_word_in(span_of(site), drop_sites)))
            lint_report_item(linter, LINT_EXFILTRATION, item,
                             "name the hosts that the work needs, or split it into two tasks",
                             "is wide egress beside a private read: what %s reaches can be sent to "
                             "anyone",
                             lint_name(private).text);
    }
}
