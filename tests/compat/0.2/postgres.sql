SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.approvals (
    seq bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    client_id text NOT NULL COLLATE pg_catalog."C",
    user_name text NOT NULL COLLATE pg_catalog."C",
    task text NOT NULL COLLATE pg_catalog."C",
    request text NOT NULL COLLATE pg_catalog."C",
    request_reason text COLLATE pg_catalog."C",
    grounds text NOT NULL COLLATE pg_catalog."C",
    proof text COLLATE pg_catalog."C",
    policy_version bigint NOT NULL,
    created_at bigint NOT NULL,
    deadline bigint NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C",
    decided_at bigint,
    decided_by text COLLATE pg_catalog."C",
    decision_reason text COLLATE pg_catalog."C",
    collected_at bigint,
    collection_hash text COLLATE pg_catalog."C",
    idempotency_hash text COLLATE pg_catalog."C",
    body_hash text COLLATE pg_catalog."C",
    renews text COLLATE pg_catalog."C"
);
CREATE TABLE public.clients (
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL COLLATE pg_catalog."C",
    key_hash text NOT NULL COLLATE pg_catalog."C",
    audience text COLLATE pg_catalog."C",
    policy text COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    removed_at bigint,
    policy_version bigint,
    identity text COLLATE pg_catalog."C",
    old_key_hash text COLLATE pg_catalog."C",
    old_key_until bigint
);
CREATE TABLE public.closures (
    seq bigint NOT NULL,
    client_id text NOT NULL COLLATE pg_catalog."C",
    user_name text NOT NULL COLLATE pg_catalog."C",
    task text NOT NULL COLLATE pg_catalog."C",
    line text NOT NULL COLLATE pg_catalog."C",
    last_grant bigint NOT NULL,
    closed_at bigint NOT NULL
);
CREATE TABLE public.feed (
    seq bigint NOT NULL,
    audience text COLLATE pg_catalog."C",
    grant_id text COLLATE pg_catalog."C",
    hop_id text COLLATE pg_catalog."C",
    revoked_at bigint,
    expires_at bigint
);
CREATE TABLE public.freezes (
    user_name text NOT NULL COLLATE pg_catalog."C",
    frozen_at bigint NOT NULL,
    frozen_by text NOT NULL COLLATE pg_catalog."C",
    reason text COLLATE pg_catalog."C",
    feed_seq bigint NOT NULL
);
CREATE TABLE public.grants (
    seq bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    client_id text NOT NULL COLLATE pg_catalog."C",
    user_name text COLLATE pg_catalog."C",
    task text COLLATE pg_catalog."C",
    audience text COLLATE pg_catalog."C",
    request text NOT NULL COLLATE pg_catalog."C",
    refusal text COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    expires_at bigint,
    audience_generation bigint,
    seal_generation bigint,
    idempotency_hash text COLLATE pg_catalog."C",
    body_hash text COLLATE pg_catalog."C",
    policy_version bigint,
    request_reason text COLLATE pg_catalog."C",
    proof text COLLATE pg_catalog."C",
    approved_by text COLLATE pg_catalog."C",
    renews text COLLATE pg_catalog."C"
);
CREATE TABLE public.hosts (
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    audience text NOT NULL COLLATE pg_catalog."C",
    feed_seq bigint NOT NULL,
    seen_at bigint NOT NULL,
    complete_until bigint NOT NULL,
    retired_at bigint
);
CREATE TABLE public.log (
    seq bigint NOT NULL,
    record text NOT NULL COLLATE pg_catalog."C",
    hash text NOT NULL COLLATE pg_catalog."C",
    tag text NOT NULL COLLATE pg_catalog."C",
    once text COLLATE pg_catalog."C",
    "time" text NOT NULL COLLATE pg_catalog."C",
    type text NOT NULL COLLATE pg_catalog."C",
    grant_id text COLLATE pg_catalog."C",
    user_name text COLLATE pg_catalog."C",
    task text COLLATE pg_catalog."C",
    agent text COLLATE pg_catalog."C",
    host text COLLATE pg_catalog."C",
    hop text COLLATE pg_catalog."C",
    action text COLLATE pg_catalog."C",
    target text COLLATE pg_catalog."C",
    use_kind text COLLATE pg_catalog."C",
    verdict text COLLATE pg_catalog."C",
    source bigint,
    run text COLLATE pg_catalog."C",
    received_at bigint
);
CREATE TABLE public.log_marks (
    name text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    hash text NOT NULL COLLATE pg_catalog."C",
    tag text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.log_sources (
    source_id bigint NOT NULL,
    source_grant text COLLATE pg_catalog."C",
    source_user text COLLATE pg_catalog."C",
    source_task text COLLATE pg_catalog."C",
    source_agent text COLLATE pg_catalog."C",
    source_host text COLLATE pg_catalog."C",
    source_hop text COLLATE pg_catalog."C",
    source_claimed bigint NOT NULL
);
CREATE TABLE public.log_summaries (
    grant_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    tag text NOT NULL COLLATE pg_catalog."C",
    summary text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.migrations (
    version bigint NOT NULL,
    applied_at bigint NOT NULL
);
CREATE TABLE public.ring_keys (
    ring text NOT NULL COLLATE pg_catalog."C",
    generation bigint NOT NULL,
    is_active bigint NOT NULL,
    is_revoked bigint DEFAULT 0 NOT NULL,
    needed_until bigint DEFAULT 0 NOT NULL,
    created_at bigint,
    feed_seq bigint
);
CREATE TABLE public.service (
    master_fingerprint text NOT NULL COLLATE pg_catalog."C",
    fresh_number bigint
);
CREATE TABLE public.webhook_events (
    seq bigint NOT NULL,
    webhook text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    attempts bigint NOT NULL,
    due_at bigint NOT NULL,
    body text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.webhooks (
    id text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    log_seq bigint NOT NULL,
    stale_hosts text NOT NULL COLLATE pg_catalog."C",
    used_at bigint NOT NULL,
    busy_until bigint NOT NULL,
    sender text COLLATE pg_catalog."C"
);
INSERT INTO public.approvals VALUES (1, 'ee178279fdde5847e3d8144550a92cd5', '8d5e877ec65a18d66099b2bff9fa087e', 'alice', 't', '{"user":"alice","task":"t","audience":"local","ttl":315360000,"allow":{"net":["deploy.a.test:443"]},"deny":{}}', NULL, '{"held":[{"asked":"net deploy.a.test:443","approve":"net deploy.a.test"}],"warnings":["ttl is a very long lifetime: a token that leaks is good for 3650d [long-lifetime]; fix: give the length of one task, in seconds: at most 86400"]}', NULL, 2, 1798716137, 2114076137, 'pending', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.approvals VALUES (2, '53a345f6f7667dd89beab59506d7b102', '8d5e877ec65a18d66099b2bff9fa087e', 'alice', 't', '{"user":"alice","task":"t","audience":"local","ttl":315360000,"allow":{"net":["deploy.a.test:443"]},"deny":{}}', NULL, '{"held":[{"asked":"net deploy.a.test:443","approve":"net deploy.a.test"}],"warnings":["ttl is a very long lifetime: a token that leaks is good for 3650d [long-lifetime]; fix: give the length of one task, in seconds: at most 86400"]}', NULL, 2, 1798716137, 2114076137, 'collected', 1798716137, 'admin', NULL, 1798716137, NULL, NULL, NULL, NULL);
INSERT INTO public.approvals VALUES (3, '09a7af510e7452f90e6b2e2c7ccc876e', '8d5e877ec65a18d66099b2bff9fa087e', 'alice', 't', '{"user":"alice","task":"t","audience":"local","ttl":315360000,"allow":{"net":["deploy.a.test:443"]},"deny":{}}', NULL, '{"held":[{"asked":"net deploy.a.test:443","approve":"net deploy.a.test"}],"warnings":["ttl is a very long lifetime: a token that leaks is good for 3650d [long-lifetime]; fix: give the length of one task, in seconds: at most 86400"]}', NULL, 2, 1798716137, 2114076137, 'refused', 1798716137, 'admin', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.clients VALUES ('fa02ffc242bc01dec9cf31abb49fa2f0', 'admin', 'admin', '5f2bc460d0c21358258e95bfaddee5f6df96ceb61f0dd10fd6557e85a89c0343', NULL, NULL, 1798716136, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.clients VALUES ('2e65eadf503d699382285f62f8b5c21b', 'harness', 'harness', 'f9fd1fd9f9472ed4f4d8150c977f6255f64e44e6d8c3cd881057b638102cf875', NULL, '{"users":["*"],"audiences":["*"],"max_ttl":86400,"allow":"*"}', 1798716136, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.clients VALUES ('483e9c6e50ba858e5cb8f7404919cc47', 'ci', 'harness', 'eb9d2f8a3c840622f21f32eddea3e1f0cec45f1bc4488c10422e83b1972bf41b', NULL, '{"users":["*"],"audiences":["*"],"max_ttl":315360000,"allow":"*"}', 1798716136, NULL, 1, NULL, NULL, NULL);
INSERT INTO public.clients VALUES ('1385a775a99b39a67b52d06227d80e8b', 'far-1', 'verifier', '40f4b252ad390f8a4979a1c0f0ab6b85da96dff01c0a12d88f220034d12f738e', 'far', NULL, 1798716136, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.clients VALUES ('8d5e877ec65a18d66099b2bff9fa087e', 'careful', 'harness', 'f3d3bb20600dc1d23dc2a7e81267cb135e21ea8f3d5674d63304d55639d03534', NULL, '{"users":["*"],"audiences":["*"],"max_ttl":315360000,"allow":"*","approve":{"net":["deploy.a.test"]}}', 1798716137, NULL, 2, NULL, NULL, NULL);
INSERT INTO public.clients VALUES ('a02c77f39c7ea79d272145abd239f7f6', 'narrow', 'harness', 'd061925efc6e0fb9dba81114e4d256e4300dd3aee5b983cf2db155128798e7b7', NULL, '{"users":["bob"],"allow":"*"}', 1798716137, 1798716137, 1, NULL, NULL, NULL);
INSERT INTO public.clients VALUES ('b21fc59830e8a437ee69f8ee0caff463', 'people', 'auditor', 'b21fc59830e8a437ee69f8ee0caff463', NULL, NULL, 1798716137, NULL, NULL, '{"require":{"sub":"alice"},"issuer":"https://login.example.com","audience":"remit","keys":[{"kty":"RSA","n":"pt5eI6Wme5sVrp1ETyQCYmqbt13bdA_PIt3yRBw__Q_c2kmX4KVgmclUiRJP66fOI9zZ16DRUOwTB3IK2flzQ4d-Ic9O50EPtfVePcloHlhEsAExQzh-g6cTHgkMLQAS4syoM2mtO0wCQYbEijx2BGdfJxS0BFlcpgM8uN2bgGvtceK98HAr_kVt6SOcmexu76karXvb8UY7YCDKYTAy4w0SEMI1-r2XugjWx_waGMLtAYnyoOKpKlCVHuJG7YX68VNM9n1ykoCvsOajayL9FBgn51shphNaMEPWGSUI2CPgGAKGedtlVxWrOEijzRC-7clE6mK9NRTWVlpfZ81gow","e":"AQAB","kid":"rsa"}]}', NULL, NULL);
INSERT INTO public.clients VALUES ('9251172ce5cd04faba2ae5173a9282b1', 'rotated', 'auditor', '87aaa2dcebd00d37b3b49ea2ae5ed628c8648ee834cc4a7d6fdb971101235e2a', NULL, NULL, 1798716137, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.feed VALUES (1, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.feed VALUES (2, 'local', 'b37d8dca2a6142cdfc4a0542cb9c2055', '', 1798716137, 2114076136);
INSERT INTO public.feed VALUES (3, 'local', '9027a0890beb84f8f97449c4de76d6ef', 'f2e7cf09412f07d32c123968d09dea21', 1798716137, 2114076136);
INSERT INTO public.feed VALUES (4, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.feed VALUES (5, 'local', '88a3dab30257607fbcff45666807a36b', '', 1798716139, 1798717039);
INSERT INTO public.freezes VALUES ('mallory', 1798716137, 'admin', 'laptop stolen', 4);
INSERT INTO public.grants VALUES (1, '9027a0890beb84f8f97449c4de76d6ef', '483e9c6e50ba858e5cb8f7404919cc47', 'alice', 'frozen', 'local', '{"user":"alice","task":"frozen","audience":"local","ttl":315360000,"allow":{"read":["/srv/app"],"exec":[["git","status"]],"net":["a.test:443"]},"deny":{"read":["**/.env"]}}', NULL, 1798716136, 2114076136, 1, 1, 'd0b2bdbfa4accefb6ad3affac6508120859d0a42910f1c1b9db50b98907ae329', 'fe6b2b77ab200bc4ebc81f40727976b6c385353ed8807c9fbfc426aca1a9f1d6', 1, NULL, NULL, NULL, NULL);
INSERT INTO public.grants VALUES (2, 'b37d8dca2a6142cdfc4a0542cb9c2055', '483e9c6e50ba858e5cb8f7404919cc47', 'alice', 'gone', 'local', '{"user":"alice","task":"gone","audience":"local","ttl":315360000,"allow":{"read":["/srv/app"]},"deny":{}}', NULL, 1798716136, 2114076136, 1, 1, 'ebdfcf641f89e868a90996e9e9599290d31cb10eb127c962b405c3ccaba035d5', 'b990d08753224cf73e6c353d0378d7d86fb946b2990f2a8643b7acabfc1d4e3d', 1, NULL, NULL, NULL, NULL);
INSERT INTO public.grants VALUES (3, '81c3b5646ae6fc3818109fa249fcbfe8', '483e9c6e50ba858e5cb8f7404919cc47', 'alice', 'frozen', 'local', '{"user":"alice","task":"frozen","audience":"local","ttl":315360000,"allow":{"read":["/srv/app"]},"deny":{},"uses":3}', NULL, 1798716136, 2114076136, 1, 1, 'b6909d7e48747787dbe4399e6204fdd3cfe9367a8416ea70619a2bb2afe35fc9', 'd1d04ba6c4122e502aef3795683a776aa20a6433dbf78e7b246000d50ffe8f3a', 1, NULL, NULL, NULL, NULL);
INSERT INTO public.grants VALUES (4, '8d7f276e4ba0e7070168018d47f19f7e', '483e9c6e50ba858e5cb8f7404919cc47', 'alice', 'frozen', 'local', '{"user":"alice","task":"frozen","audience":"local","ttl":315360000,"allow":{"read":["/srv/app"],"tool":["fs/*"]},"deny":{},"pin":[{"tool":"fs/read","sha256":"abababababababababababababababababababababababababababababababab"}]}', NULL, 1798716136, 2114076136, 1, 1, '631f4a7a0a8d51e0793d45a07fe607d552e770e3d34a414dff78cf5975d88173', '3b04793a53a96584fc0edc30561f271e319364c9ed70d00480dc9976ce669331', 1, NULL, NULL, NULL, NULL);
INSERT INTO public.grants VALUES (5, 'be9287d68af9b98cd031ef6bd27f9172', '483e9c6e50ba858e5cb8f7404919cc47', 'alice', 'frozen', 'local', '{"user":"alice","task":"frozen","audience":"local","ttl":315360000,"allow":{"read":["/srv/app"],"tool":[{"name":"oven/set","args":{"heat":{"max":0.7}}}]},"deny":{}}', NULL, 1798716136, 2114076136, 1, 1, '55400104b68c0382199f9b273865b32cfca353a3dfb8d7baded1d435a6339da8', 'e3c12524b0ed212ccf00e00bee03d9d0a09a7c3af181b644fcc49313eaf58e44', 1, NULL, NULL, NULL, NULL);
INSERT INTO public.grants VALUES (6, 'f5fe10813ae00b0fc7cbb6de81fcded4', '483e9c6e50ba858e5cb8f7404919cc47', 'alice', 'frozen', 'local', '{"user":"alice","task":"frozen","audience":"local","ttl":315360000,"allow":{"read":["/srv/app"],"tool":["m/*"]},"deny":{},"pin":[{"tool":"m/cook","sha256":"d17d3e600feaf19e0972093f3e824611fadb5d213f0ae1e1a86c879708fa67d1"},{"tool":"m/*","sha256":"0000000000000000000000000000000000000000000000000000000000000000"}]}', NULL, 1798716136, 2114076136, 1, 1, 'b2ac01d93f1a02bddd6b8a6611e0d959b0856ba82ccc46e9352540112309e9c8', '9313e52e08d495508011370c0b008dfa34f0b1e98df7e2bf53659f71924fac20', 1, NULL, NULL, NULL, NULL);
INSERT INTO public.grants VALUES (7, '1ede5dff9278015ea057e7da961de596', '483e9c6e50ba858e5cb8f7404919cc47', 'alice', 'frozen', 'far', '{"user":"alice","task":"frozen","audience":"far","ttl":315360000,"allow":{"read":["/srv/app"]},"deny":{}}', NULL, 1798716136, 2114076136, 1, 1, 'cbf6452bc9acb90c775478f5f8f00b6e460e84dfa03f7f576a80147ccc2d796b', '059ad4e18e404cfb5e8b350268dfaeb9f0fdf8b316bb7766d0f56fe89a96b324', 1, NULL, NULL, NULL, NULL);
INSERT INTO public.grants VALUES (8, '30de51256763f8d41f9e017f38610dd3', '483e9c6e50ba858e5cb8f7404919cc47', 'alice', 'frozen', 'local', '{"user":"alice","task":"frozen","audience":"local","ttl":315360000,"allow":{"read":["/srv/app"]},"deny":{"read":[{"path":"**/.env.*","except":["**/.env.example"]}]}}', NULL, 1798716136, 2114076136, 1, 1, 'ba67f51d02ab95e2a4d0892fb8947a6704e42aecbc5e9ca60d2fdc7d2312535e', '2ed738109fbfef799eea1b65e7cdd9b560b4ef5b864aec076f43af4f2fbef89d', 1, NULL, NULL, NULL, NULL);
INSERT INTO public.grants VALUES (9, '5e90a6235f4cba1dcb7cbda5ea64444b', '483e9c6e50ba858e5cb8f7404919cc47', 'alice', 'frozen', 'local', '{"user":"alice","task":"frozen","audience":"local","ttl":315360000,"allow":{"read":["/srv/app"],"http":["GET https://a.test/repos"],"credential":["forge"]},"deny":{}}', NULL, 1798716136, 2114076136, 1, 1, 'b8b061122f473206c1b17c4dae617e4a56485aec8193862fc1918f068830ebae', 'a74ff18cabb9b1193daa0cf18702978f54a7c3f788f2afbda672849bced52d56', 1, NULL, NULL, NULL, NULL);
INSERT INTO public.grants VALUES (10, 'cf3e8c9c7cfad3d20b3cfa2a05bcf05f', '483e9c6e50ba858e5cb8f7404919cc47', 'alice', 'frozen', 'local', '{"user":"alice","task":"frozen","audience":"local","ttl":315360000,"allow":{"read":["/srv/app"],"tool":[{"name":"git/push","args":{"/options/force":{"one_of":[false]}},"closed":true}]},"deny":{}}', NULL, 1798716136, 2114076136, 1, 1, 'c099882bc9d4973cc847b5919c5c793c4c42a16f76c258e8128d9e01b65dc695', '301a46f5586860427b53bc938a9cf30029243bc78093d45922ee0d8e8f7b7a15', 1, NULL, NULL, NULL, NULL);
INSERT INTO public.grants VALUES (11, 'b6909a038f7250d8f552422ac7821a20', '483e9c6e50ba858e5cb8f7404919cc47', 'alice', 'line', 'local', '{"user":"alice","task":"line","audience":"local","ttl":315360000,"allow":{"read":["/srv/app"]},"deny":{}}', NULL, 1798716136, 2114076136, 1, 1, '75bd998da33e4f94e4b9a77b14ce35b855afd37080d9175f2314e6437685ef9f', '575f507e748126fadc89014457f6424c4524ecfdba6254db207e67b78dda144b', 1, NULL, NULL, NULL, NULL);
INSERT INTO public.grants VALUES (12, '5e1fa87b9116eb0cf552422ac7821a20', '483e9c6e50ba858e5cb8f7404919cc47', 'alice', 'line', 'local', '{"user":"alice","task":"line","audience":"local","ttl":315360000,"allow":{"read":["/srv/app"]},"deny":{}}', NULL, 1798716136, 2114076136, 1, 1, '043f0e58170d340f60ece16b377c54bd9e91279431f2d6582b9a7639e7e9b0a2', '7f6e5d78aeee81c018fdb9474a3c850ddf1dc376f870f274654b8f9c17a2de02', 1, NULL, NULL, NULL, 'b6909a038f7250d8f552422ac7821a20');
INSERT INTO public.grants VALUES (13, 'ab36bc3e4a986bbde964baeab0e06cd1', '483e9c6e50ba858e5cb8f7404919cc47', 'alice', 'frozen', 'local', '{"user":"alice","task":"frozen","audience":"local","ttl":315360000,"allow":{"read":["/srv/app"]},"deny":{}}', NULL, 1798716136, 2114076136, 2, 1, '2d4f6ac9fe3a23275f85111460109a59000b8c4858ee895c3ddee68f101c79d6', '0153978e03efce69a2c3d462d3bcfaff617ab80a5c741fe9c5d98b6f718688ab', 1, NULL, NULL, NULL, NULL);
INSERT INTO public.grants VALUES (14, '53a345f6f7667dd89beab59506d7b102', '8d5e877ec65a18d66099b2bff9fa087e', 'alice', 't', 'local', '{"user":"alice","task":"t","audience":"local","ttl":315360000,"allow":{"net":["deploy.a.test:443"]},"deny":{}}', NULL, 1798716137, 2114076137, 2, 1, NULL, NULL, 2, NULL, NULL, 'admin', NULL);
INSERT INTO public.grants VALUES (15, '7fd910046bf749a0876205d58441a280', 'a02c77f39c7ea79d272145abd239f7f6', 'alice', 't', NULL, '{"user":"alice","task":"t","audience":"local","allow":{"read":["/w/app"]},"deny":{}}', 'user "alice" is beyond the harness''s policy', 1798716137, NULL, NULL, NULL, NULL, NULL, 1, NULL, NULL, NULL, NULL);
INSERT INTO public.grants VALUES (16, 'bb039bf21cc839a55b9bd5866211efc6', '8d5e877ec65a18d66099b2bff9fa087e', 'alice', 't', 'local', '{"user":"alice","task":"t","audience":"local","ttl":315360000,"allow":{"tool":[{"name":"oven/set","args":{"heat":{"max":0.7}}}]},"deny":{}}', NULL, 1798716139, 2114076139, 2, 1, '200651a8b2d5912f692db89468a7d47d86a3ed6844f48f1b15f2be1d9c9a7e5e', '6c671bc5df8f9f7ae426d958fe8726041617f6d092a65f42c558fc56cf2d4067', 2, NULL, NULL, NULL, NULL);
INSERT INTO public.grants VALUES (17, '88a3dab30257607fbcff45666807a36b', '2e65eadf503d699382285f62f8b5c21b', 'alice', 'edit', 'local', '{"user":"alice","task":"edit","audience":"local","ttl":900,"allow":{"read":["/etc/gitconfig","/etc/maven/logging","/etc/maven/toolchains.xml"],"write":["/srv/app"],"exec":["*"],"net":["saved.test:443"]},"deny":{"read":["**/.env",{"path":"**/.env.*","except":["**/.env.example","**/.env.*.example","**/.env.sample","**/.env.*.sample","**/.env.template","**/.env.*.template"]}]}}', NULL, 1798716139, 1798717039, 2, 1, 'd5bccd1143f4b0aca56a8fa3a7e5c15037fb0155cd31830d8786be3127ebf1a6', 'f06fcddb20bbb03929e6b894ab6a791d7a28d7ee8d6ed45c8cf5b41a5319eb61', 1, NULL, NULL, NULL, NULL);
INSERT INTO public.hosts VALUES ('1385a775a99b39a67b52d06227d80e8b', 'far-1', 'far', 0, 1798716136, 0, NULL);
INSERT INTO public.hosts VALUES ('1751221dac3cdb4eaa2faa4354ead11b', 'vm', 'local', 5, 1798716139, 1798716139, NULL);
INSERT INTO public.log VALUES (1, '{"action":"add","by":"remitd","client":{"created_at":"2026-12-31T11:22:16Z","name":"admin","role":"admin"},"key_digest":"eb223e858c583943cacebe7c12eba5a2e91b24074166223eb64a05190910adf8","seq":1,"target":"admin","time":"2026-12-31T11:22:16Z","type":"client"}', '70252417f29667b26c873ac70fee80767d4c59a57f4c7169a9917b1b22ec3f9b', '4d34c2ee8de145a3e13abfc88e5f151c6fd61ea07a1e96f7e811345861b07ee6', NULL, '2026-12-31T11:22:16Z', 'client', NULL, NULL, NULL, NULL, NULL, NULL, 'add', 'admin', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (2, '{"action":"add","by":"remitd","client":{"created_at":"2026-12-31T11:22:16Z","name":"harness","policy":{"allow":"*","audiences":["*"],"max_ttl":86400,"users":["*"]},"policy_version":1,"role":"harness"},"key_digest":"dc366a6b5b203f3c6f22630770deb00c827a54774494e5e36276036d85f09246","seq":2,"target":"harness","time":"2026-12-31T11:22:16Z","type":"client"}', '701d63436c9dc2f7331a5b530b2c3151372c178132558e79889dac736722395b', 'f9f423964b34aa3bbbc6085e328e62b478473495f52f714038d40746e0334cf6', NULL, '2026-12-31T11:22:16Z', 'client', NULL, NULL, NULL, NULL, NULL, NULL, 'add', 'harness', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (3, '{"action":"add","by":"admin","client":{"created_at":"2026-12-31T11:22:16Z","name":"ci","policy":{"allow":"*","audiences":["*"],"max_ttl":315360000,"users":["*"]},"policy_version":1,"role":"harness"},"key_digest":"e2a0f569ba4b5bf88eb4e3371f3476e4a01124a07636f7913bf8ec2cd97e1e31","seq":3,"target":"ci","time":"2026-12-31T11:22:16Z","type":"client"}', '4d8acb91f939e0529e2a80acc60070e4a858d41a629d8fec1ba5775e5f365ddf', 'b7d7699916f016d51f765060dc0c25f2f1e870b87fb12d013bc1700219b06396', NULL, '2026-12-31T11:22:16Z', 'client', NULL, NULL, NULL, NULL, NULL, NULL, 'add', 'ci', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (4, '{"action":"add","by":"admin","client":{"audience":"far","created_at":"2026-12-31T11:22:16Z","name":"far-1","role":"verifier"},"key_digest":"e67de11f4a1ab3406fccf5ce8e421bcb5998eb4554d32e3dbd8d428a3a972da0","seq":4,"target":"far-1","time":"2026-12-31T11:22:16Z","type":"client"}', '05f8b21c5371e59d6afa165b149cb14c76b661da9b9a725ad5deb64612535dde', '024a1042e9a8320cf44898d474617a7bd30065c8b3b3a0a8da7d2a6080aeba03', NULL, '2026-12-31T11:22:16Z', 'client', NULL, NULL, NULL, NULL, NULL, NULL, 'add', 'far-1', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (5, '{"agent":null,"approved_by":null,"audience":"local","client":"ci","expires_at":"2036-12-28T11:22:16Z","generations":[1,1],"grant":"9027a0890beb84f8f97449c4de76d6ef","line":"f97449c4de76d6ef","policy_version":1,"proof":null,"reason":null,"renews":null,"request":{"allow":{"exec":[["git","status"]],"net":["a.test:443"],"read":["/srv/app"]},"audience":"local","deny":{"read":["**/.env"]},"task":"frozen","ttl":315360000,"user":"alice"},"request_reason":null,"seq":5,"task":"frozen","time":"2026-12-31T11:22:16Z","type":"grant","user":"alice"}', 'e37d5d0be9f6e86b014627576d6803be7709831116c787954b19a327b5a34b7b', '67a3ccc25ea5ca860b926c4ecb4f104a2ab30d95208133ee81653656ddc9ddf9', NULL, '2026-12-31T11:22:16Z', 'grant', '9027a0890beb84f8f97449c4de76d6ef', 'alice', 'frozen', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (6, '{"agent":null,"approved_by":null,"audience":"local","client":"ci","expires_at":"2036-12-28T11:22:16Z","generations":[1,1],"grant":"b37d8dca2a6142cdfc4a0542cb9c2055","line":"fc4a0542cb9c2055","policy_version":1,"proof":null,"reason":null,"renews":null,"request":{"allow":{"read":["/srv/app"]},"audience":"local","deny":{},"task":"gone","ttl":315360000,"user":"alice"},"request_reason":null,"seq":6,"task":"gone","time":"2026-12-31T11:22:16Z","type":"grant","user":"alice"}', '859c6aaff4e06cbe378eb8636c0b92b2ab848092790b0d7c5cadd58a1da30c97', '2e62105a26f89229918e969dbb6119774372ffe235aceba1b35484b9e2ac45e2', NULL, '2026-12-31T11:22:16Z', 'grant', 'b37d8dca2a6142cdfc4a0542cb9c2055', 'alice', 'gone', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (7, '{"agent":null,"approved_by":null,"audience":"local","client":"ci","expires_at":"2036-12-28T11:22:16Z","generations":[1,1],"grant":"81c3b5646ae6fc3818109fa249fcbfe8","line":"18109fa249fcbfe8","policy_version":1,"proof":null,"reason":null,"renews":null,"request":{"allow":{"read":["/srv/app"]},"audience":"local","deny":{},"task":"frozen","ttl":315360000,"user":"alice","uses":3},"request_reason":null,"seq":7,"task":"frozen","time":"2026-12-31T11:22:16Z","type":"grant","user":"alice"}', '0dd560d16517e13cbf6bae25398f012c6039775c5b062956f9904d28f11b9441', 'b90b38c21421263fa45d3060d9e9c9d36e9e61d6fafea69d25e0a78d398d2395', NULL, '2026-12-31T11:22:16Z', 'grant', '81c3b5646ae6fc3818109fa249fcbfe8', 'alice', 'frozen', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (8, '{"agent":null,"approved_by":null,"audience":"local","client":"ci","expires_at":"2036-12-28T11:22:16Z","generations":[1,1],"grant":"8d7f276e4ba0e7070168018d47f19f7e","line":"0168018d47f19f7e","policy_version":1,"proof":null,"reason":null,"renews":null,"request":{"allow":{"read":["/srv/app"],"tool":["fs/*"]},"audience":"local","deny":{},"pin":[{"sha256":"abababababababababababababababababababababababababababababababab","tool":"fs/read"}],"task":"frozen","ttl":315360000,"user":"alice"},"request_reason":null,"seq":8,"task":"frozen","time":"2026-12-31T11:22:16Z","type":"grant","user":"alice"}', 'f3ff649fdc074af821c810d9f45c9b3f74781bd8d386708bbc9301a67c19e171', '104df9a5d9492c7f67d2f4900f145deafeaa1d777fd8228efc7400c7296cebce', NULL, '2026-12-31T11:22:16Z', 'grant', '8d7f276e4ba0e7070168018d47f19f7e', 'alice', 'frozen', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (9, '{"agent":null,"approved_by":null,"audience":"local","client":"ci","expires_at":"2036-12-28T11:22:16Z","generations":[1,1],"grant":"be9287d68af9b98cd031ef6bd27f9172","line":"d031ef6bd27f9172","policy_version":1,"proof":null,"reason":null,"renews":null,"request":{"allow":{"read":["/srv/app"],"tool":[{"args":{"heat":{"max":0.7}},"name":"oven/set"}]},"audience":"local","deny":{},"task":"frozen","ttl":315360000,"user":"alice"},"request_reason":null,"seq":9,"task":"frozen","time":"2026-12-31T11:22:16Z","type":"grant","user":"alice"}', 'b098014d5df60e83d18ea617edf5625128d004781b15e6f5b551484038eb5451', '787385c772f1faf5090e1987d93f52605e99f3c2d1baadb816de4a81faa6c519', NULL, '2026-12-31T11:22:16Z', 'grant', 'be9287d68af9b98cd031ef6bd27f9172', 'alice', 'frozen', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (10, '{"agent":null,"approved_by":null,"audience":"local","client":"ci","expires_at":"2036-12-28T11:22:16Z","generations":[1,1],"grant":"f5fe10813ae00b0fc7cbb6de81fcded4","line":"c7cbb6de81fcded4","policy_version":1,"proof":null,"reason":null,"renews":null,"request":{"allow":{"read":["/srv/app"],"tool":["m/*"]},"audience":"local","deny":{},"pin":[{"sha256":"d17d3e600feaf19e0972093f3e824611fadb5d213f0ae1e1a86c879708fa67d1","tool":"m/cook"},{"sha256":"0000000000000000000000000000000000000000000000000000000000000000","tool":"m/*"}],"task":"frozen","ttl":315360000,"user":"alice"},"request_reason":null,"seq":10,"task":"frozen","time":"2026-12-31T11:22:16Z","type":"grant","user":"alice"}', '658c8a43d0ef6826fce107cc2e1d4a6cb000f32ff3de584194aa3cc09512c7b5', '5231cd3c6973c205acfbf9857f9d1154865de19dadf388fa4fd8d7bf3b08a6b9', NULL, '2026-12-31T11:22:16Z', 'grant', 'f5fe10813ae00b0fc7cbb6de81fcded4', 'alice', 'frozen', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (11, '{"agent":null,"approved_by":null,"audience":"far","client":"ci","expires_at":"2036-12-28T11:22:16Z","generations":[1,1],"grant":"1ede5dff9278015ea057e7da961de596","line":"a057e7da961de596","policy_version":1,"proof":null,"reason":null,"renews":null,"request":{"allow":{"read":["/srv/app"]},"audience":"far","deny":{},"task":"frozen","ttl":315360000,"user":"alice"},"request_reason":null,"seq":11,"task":"frozen","time":"2026-12-31T11:22:16Z","type":"grant","user":"alice"}', '68c980b395c89c980177891c577a47d7914c19029b01147561254bacbb8cdb54', '673f59d9becb524583e0bd1503f92abe7c6e528e82d9a606d09f49ffd0a418d8', NULL, '2026-12-31T11:22:16Z', 'grant', '1ede5dff9278015ea057e7da961de596', 'alice', 'frozen', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (38, '{"action":"add","by":"admin","client":{"created_at":"2026-12-31T11:22:17Z","name":"rotated","role":"auditor"},"key_digest":"04c9048e385a6e5486a31e4edc4318350e16b5ec4f772e7ff51e5e954bd10d74","seq":38,"target":"rotated","time":"2026-12-31T11:22:17Z","type":"client"}', 'c405f35ac679bbb6534d932348b0baaedbc5af0e491b2a553aff237d744aaa44', '360541a0cdcfc91fc6324b8d630eda5c5eb8ddd4e32cbe481bec544d1c5afe84', NULL, '2026-12-31T11:22:17Z', 'client', NULL, NULL, NULL, NULL, NULL, NULL, 'add', 'rotated', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (12, '{"agent":null,"approved_by":null,"audience":"local","client":"ci","expires_at":"2036-12-28T11:22:16Z","generations":[1,1],"grant":"30de51256763f8d41f9e017f38610dd3","line":"1f9e017f38610dd3","policy_version":1,"proof":null,"reason":null,"renews":null,"request":{"allow":{"read":["/srv/app"]},"audience":"local","deny":{"read":[{"except":["**/.env.example"],"path":"**/.env.*"}]},"task":"frozen","ttl":315360000,"user":"alice"},"request_reason":null,"seq":12,"task":"frozen","time":"2026-12-31T11:22:16Z","type":"grant","user":"alice"}', 'c2a610f30db841def9083aff4ef8c9493fce79378b60bc5d203dd6e95caf809f', '0d9106db30243bb3173fe440a724fa87fe82560458100ec3ff7a40e89c7735a4', NULL, '2026-12-31T11:22:16Z', 'grant', '30de51256763f8d41f9e017f38610dd3', 'alice', 'frozen', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (13, '{"agent":null,"approved_by":null,"audience":"local","client":"ci","expires_at":"2036-12-28T11:22:16Z","generations":[1,1],"grant":"5e90a6235f4cba1dcb7cbda5ea64444b","line":"cb7cbda5ea64444b","policy_version":1,"proof":null,"reason":null,"renews":null,"request":{"allow":{"credential":["forge"],"http":["GET https://a.test/repos"],"read":["/srv/app"]},"audience":"local","deny":{},"task":"frozen","ttl":315360000,"user":"alice"},"request_reason":null,"seq":13,"task":"frozen","time":"2026-12-31T11:22:16Z","type":"grant","user":"alice"}', 'd78cb29cc4a78b012c68805d7ee148f3bc53a95b9534387ab3c1fb51ed70acc7', 'c119a92a87e2ac9f384ae8bc739a7ca1ea229583db1b96959314b3535ab03a65', NULL, '2026-12-31T11:22:16Z', 'grant', '5e90a6235f4cba1dcb7cbda5ea64444b', 'alice', 'frozen', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (14, '{"agent":null,"approved_by":null,"audience":"local","client":"ci","expires_at":"2036-12-28T11:22:16Z","generations":[1,1],"grant":"cf3e8c9c7cfad3d20b3cfa2a05bcf05f","line":"0b3cfa2a05bcf05f","policy_version":1,"proof":null,"reason":null,"renews":null,"request":{"allow":{"read":["/srv/app"],"tool":[{"args":{"/options/force":{"one_of":[false]}},"closed":true,"name":"git/push"}]},"audience":"local","deny":{},"task":"frozen","ttl":315360000,"user":"alice"},"request_reason":null,"seq":14,"task":"frozen","time":"2026-12-31T11:22:16Z","type":"grant","user":"alice"}', 'b27be315621c8e64f53353dec83e816ba31e36dc6273dcdcbd83377d1175e965', 'e3caec920a05475e3201e3a220f208bfec826cb626eda203f65e28412bbb8237', NULL, '2026-12-31T11:22:16Z', 'grant', 'cf3e8c9c7cfad3d20b3cfa2a05bcf05f', 'alice', 'frozen', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (15, '{"agent":null,"approved_by":null,"audience":"local","client":"ci","expires_at":"2036-12-28T11:22:16Z","generations":[1,1],"grant":"b6909a038f7250d8f552422ac7821a20","line":"f552422ac7821a20","policy_version":1,"proof":null,"reason":null,"renews":null,"request":{"allow":{"read":["/srv/app"]},"audience":"local","deny":{},"task":"line","ttl":315360000,"user":"alice"},"request_reason":null,"seq":15,"task":"line","time":"2026-12-31T11:22:16Z","type":"grant","user":"alice"}', '4df9ae83a04c3bc76fa6f529010e8f36b31fcca042688c7079272c145ca487d1', '5c7eb31db4ac8e2f03ff87cce9e04e023c488a282bc6f51b15de0a0ccfa5a14b', NULL, '2026-12-31T11:22:16Z', 'grant', 'b6909a038f7250d8f552422ac7821a20', 'alice', 'line', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (16, '{"agent":null,"approved_by":null,"audience":"local","client":"ci","expires_at":"2036-12-28T11:22:16Z","generations":[1,1],"grant":"5e1fa87b9116eb0cf552422ac7821a20","line":"f552422ac7821a20","policy_version":1,"proof":null,"reason":null,"renews":"b6909a038f7250d8f552422ac7821a20","request":{"allow":{"read":["/srv/app"]},"audience":"local","deny":{},"task":"line","ttl":315360000,"user":"alice"},"request_reason":null,"seq":16,"task":"line","time":"2026-12-31T11:22:16Z","type":"grant","user":"alice"}', 'f82389036c35f56522c04662dd653e0e30800e29aa2d2103a25b1c3df89d6928', '66c0966c8e41267d0d13b27cd94b066d5793bdb82ee6103177982af0a5f01610', NULL, '2026-12-31T11:22:16Z', 'grant', '5e1fa87b9116eb0cf552422ac7821a20', 'alice', 'line', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (17, '{"action":"rotate audience","by":"admin","seq":17,"target":"local","time":"2026-12-31T11:22:16Z","type":"key"}', 'ec60bf0b307da98af5e9e6e881b60533bdb68a023e20abcccea55c5098b0a21d', '8405ba49cbb3541cbd68c72684fcc1bb968634f1072c108348b8105df98b35b4', NULL, '2026-12-31T11:22:16Z', 'key', NULL, NULL, NULL, NULL, NULL, NULL, 'rotate audience', 'local', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (18, '{"agent":null,"approved_by":null,"audience":"local","client":"ci","expires_at":"2036-12-28T11:22:16Z","generations":[2,1],"grant":"ab36bc3e4a986bbde964baeab0e06cd1","line":"e964baeab0e06cd1","policy_version":1,"proof":null,"reason":null,"renews":null,"request":{"allow":{"read":["/srv/app"]},"audience":"local","deny":{},"task":"frozen","ttl":315360000,"user":"alice"},"request_reason":null,"seq":18,"task":"frozen","time":"2026-12-31T11:22:16Z","type":"grant","user":"alice"}', '278db529a36e090cce1ee1b10d7556f05281c134e5975b19744a55c5d524a808', '551c0923813e07b3f94f5b8a38f6ae79208049a8fd286100452fea4e37281f14', NULL, '2026-12-31T11:22:16Z', 'grant', 'ab36bc3e4a986bbde964baeab0e06cd1', 'alice', 'frozen', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (19, '{"audience":"local","by":"admin","expires_at":"2036-12-28T11:22:16Z","grant":"b37d8dca2a6142cdfc4a0542cb9c2055","hop_id":null,"seq":19,"task":"gone","time":"2026-12-31T11:22:17Z","type":"revocation","user":"alice"}', '76b1a38ab298ab525b3fe7d0553c613062bb88f5d082fe476ecb6e3a3612e6f1', '5287730b9aff9c49c7ea51bc6a82b7ee1a092159a5d7da76b1518715e81010fa', 'b37d8dca2a6142cdfc4a0542cb9c2055:revoked:', '2026-12-31T11:22:17Z', 'revocation', 'b37d8dca2a6142cdfc4a0542cb9c2055', 'alice', 'gone', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (20, '', '9G4VyaPhHC0e5Utwuu7E5Jvyx5QcszX3v9cR_yIhT4I', 'f2El99dLywl2tvUHMI76Tg', 'AaLL1h4qK1_KzkD-AMMVOg81c3b564', '2026-12-31T11:22:17Z', 'receipt', '81c3b564', NULL, 'swQZBtgF', NULL, NULL, NULL, 'read', '/srv/app/a', 'checked', 'allowed', 15807083187973, NULL, 1798716137);
INSERT INTO public.log VALUES (21, '', 'QzCm6zlHHcnrTcRdfJ9sd-n9ZhSlWrvTtO7Qehg1jc4', '6Kv7CI_6iMH7tlg3peLQVw', 'AaLL1h4kOi3wjXCVypXmQA9027a089', '2026-12-31T11:22:16Z', 'receipt', '9027a089', NULL, 'swQZBtgF', NULL, NULL, NULL, 'read', '/srv/app/a', 'checked', 'allowed', 7014740439212, NULL, 1798716137);
INSERT INTO public.log VALUES (22, '{"agent":"gone","caveats":["hop 47feb797cbbd56b2eeb20fd023adb864","agent gone"],"grant":"9027a0890beb84f8f97449c4de76d6ef","hop":"f2e7cf09412f07d32c123968d09dea21","host":"vm","id":"f2e7cf09412f07d32c123968d09dea21","received_at":"2026-12-31T11:22:17Z","seq":22,"target":"88bc0400525bcd88451666bf8a6be2f0","task":"frozen","time":"2026-12-31T11:22:16Z","type":"hop","user":"alice"}', 'f9a79eba5092f3c94ee906100a15268d182acd181d23c0e5da13f28b2d4f416f', '6d91ba6c7010c01974be6e8350260863d483bee3d6de8844dc139b1292cf0626', '9027a0890beb84f8f97449c4de76d6ef:hop:f2e7cf09412f07d32c123968d09dea21', '2026-12-31T11:22:16Z', 'hop', '9027a0890beb84f8f97449c4de76d6ef', 'alice', 'frozen', 'gone', 'vm', 'f2e7cf09412f07d32c123968d09dea21', NULL, '88bc0400525bcd88451666bf8a6be2f0', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (23, '', 'AM026AQ-f7ZeE1RxizF7Xo52HnLUIUPq3qpYBvqU6ow', 'XuOC3TXtFZgm044rr0MneQ', 'AaLL1h4mx_22MwoyytXTIQ9027a089', '2026-12-31T11:22:16Z', 'receipt', '9027a089', NULL, 'swQZBtgF', NULL, NULL, NULL, 'read', '/srv/app/a', 'checked', 'allowed', 13202535982123, NULL, 1798716137);
INSERT INTO public.log VALUES (24, '{"audience":"local","by":"admin","expires_at":"2036-12-28T11:22:16Z","grant":"9027a0890beb84f8f97449c4de76d6ef","hop_id":"f2e7cf09412f07d32c123968d09dea21","seq":24,"task":"frozen","time":"2026-12-31T11:22:17Z","type":"revocation","user":"alice"}', '6db260b9779fc3ed18039706d892b4306e722c58f24f3de852dde7442255600e', '91ac4709d53e86c1ced983e460ecd01646530f152335c2d2f2397f4dc6d5f425', '9027a0890beb84f8f97449c4de76d6ef:revoked:f2e7cf09412f07d32c123968d09dea21', '2026-12-31T11:22:17Z', 'revocation', '9027a0890beb84f8f97449c4de76d6ef', 'alice', 'frozen', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (25, '{"action":"add","by":"admin","client":{"created_at":"2026-12-31T11:22:17Z","name":"careful","policy":{"allow":"*","audiences":["*"],"max_ttl":315360000,"users":["*"]},"policy_version":1,"role":"harness"},"key_digest":"ad775676ac67db3005c20941adff2c923be7baad78986a4d06e906d4ee185f29","seq":25,"target":"careful","time":"2026-12-31T11:22:17Z","type":"client"}', '265f84587178273ef34f9fe7cba0f83b7ffe571a888c3a97f04cc7c11c6903d9', '49c0696e81bb26807ab278b62b1b47cb2910f23fbbb831de25c23a0781f91e12', NULL, '2026-12-31T11:22:17Z', 'client', NULL, NULL, NULL, NULL, NULL, NULL, 'add', 'careful', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (26, '{"action":"policy","by":"admin","client":{"created_at":"2026-12-31T11:22:17Z","name":"careful","policy":{"allow":"*","approve":{"net":["deploy.a.test"]},"audiences":["*"],"max_ttl":315360000,"users":["*"]},"policy_version":2,"role":"harness"},"seq":26,"target":"careful","time":"2026-12-31T11:22:17Z","type":"client"}', 'd4b03d29f509c16abc2ca35f35c59f122db4478168003c72406b02d31462a4cf', '2c6b85821bf154f63ddf0e8f9ddf26119b9026262770e5c02aef0dc43c7dcee0', NULL, '2026-12-31T11:22:17Z', 'client', NULL, NULL, NULL, NULL, NULL, NULL, 'policy', 'careful', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (27, '{"action":"ask","agent":null,"by":"careful","client":"careful","deadline":"2036-12-28T11:22:17Z","grant":"ee178279fdde5847e3d8144550a92cd5","held":[{"approve":"net deploy.a.test","asked":"net deploy.a.test:443"}],"policy_version":2,"proof":null,"reason":null,"renews":null,"request":{"allow":{"net":["deploy.a.test:443"]},"audience":"local","deny":{},"task":"t","ttl":315360000,"user":"alice"},"seq":27,"task":"t","time":"2026-12-31T11:22:17Z","type":"approval","user":"alice","warnings":["ttl is a very long lifetime: a token that leaks is good for 3650d [long-lifetime]; fix: give the length of one task, in seconds: at most 86400"]}', '70049f4ca64a76a0326300f8a88595b579c1380afae1a0a244627b966042796d', 'b96f2cbf199aa76fcbc909ab11f0ed9b0d35b6c0b3d92c7ef275eed97eb7cf40', NULL, '2026-12-31T11:22:17Z', 'approval', 'ee178279fdde5847e3d8144550a92cd5', 'alice', 't', NULL, NULL, NULL, 'ask', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (28, '{"action":"ask","agent":null,"by":"careful","client":"careful","deadline":"2036-12-28T11:22:17Z","grant":"53a345f6f7667dd89beab59506d7b102","held":[{"approve":"net deploy.a.test","asked":"net deploy.a.test:443"}],"policy_version":2,"proof":null,"reason":null,"renews":null,"request":{"allow":{"net":["deploy.a.test:443"]},"audience":"local","deny":{},"task":"t","ttl":315360000,"user":"alice"},"seq":28,"task":"t","time":"2026-12-31T11:22:17Z","type":"approval","user":"alice","warnings":["ttl is a very long lifetime: a token that leaks is good for 3650d [long-lifetime]; fix: give the length of one task, in seconds: at most 86400"]}', '7f5b50c72070a2a00ad1b203882d35c7f60bf29b47275941647eb75d9ef4dd6f', 'c396066a108bcf83a44e5e4202f0ff94852d20cfc0e13c9c26d5a2d254c7ac06', NULL, '2026-12-31T11:22:17Z', 'approval', '53a345f6f7667dd89beab59506d7b102', 'alice', 't', NULL, NULL, NULL, 'ask', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (29, '{"action":"ask","agent":null,"by":"careful","client":"careful","deadline":"2036-12-28T11:22:17Z","grant":"09a7af510e7452f90e6b2e2c7ccc876e","held":[{"approve":"net deploy.a.test","asked":"net deploy.a.test:443"}],"policy_version":2,"proof":null,"reason":null,"renews":null,"request":{"allow":{"net":["deploy.a.test:443"]},"audience":"local","deny":{},"task":"t","ttl":315360000,"user":"alice"},"seq":29,"task":"t","time":"2026-12-31T11:22:17Z","type":"approval","user":"alice","warnings":["ttl is a very long lifetime: a token that leaks is good for 3650d [long-lifetime]; fix: give the length of one task, in seconds: at most 86400"]}', '8cb4b61f73e5f7945f22d72da3fe7db537806454022591e59a7d4ee1f3d8fee3', '376cf69cd7072ed4d15b8aac957f208eba3cf819eab148c94c1bbf626bc17e33', NULL, '2026-12-31T11:22:17Z', 'approval', '09a7af510e7452f90e6b2e2c7ccc876e', 'alice', 't', NULL, NULL, NULL, 'ask', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (30, '{"action":"approve","agent":null,"by":"admin","client":"careful","grant":"53a345f6f7667dd89beab59506d7b102","reason":null,"seq":30,"task":"t","time":"2026-12-31T11:22:17Z","type":"approval","user":"alice"}', '5241816fd52e35005781ed5b8cbf89778a4f3886cf5b780b4d079daf1c098df6', '222804002bfa2734d07ac73da07653ee51e61c49b6b74d51f116a7e9c6439095', NULL, '2026-12-31T11:22:17Z', 'approval', '53a345f6f7667dd89beab59506d7b102', 'alice', 't', NULL, NULL, NULL, 'approve', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (31, '{"agent":null,"approved_by":"admin","audience":"local","client":"careful","expires_at":"2036-12-28T11:22:17Z","generations":[2,1],"grant":"53a345f6f7667dd89beab59506d7b102","line":"9beab59506d7b102","policy_version":2,"proof":null,"reason":null,"renews":null,"request":{"allow":{"net":["deploy.a.test:443"]},"audience":"local","deny":{},"task":"t","ttl":315360000,"user":"alice"},"request_reason":null,"seq":31,"task":"t","time":"2026-12-31T11:22:17Z","type":"grant","user":"alice"}', '51c8b13b49baab769fd60f0c341ed5873e220036e3bfb7b27c5ba366497613e3', '5cddcec781efff2d40f63b4849fa4cd4951b2dde42a5915f5b46124ab08e356f', NULL, '2026-12-31T11:22:17Z', 'grant', '53a345f6f7667dd89beab59506d7b102', 'alice', 't', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (32, '{"action":"refuse","agent":null,"by":"admin","client":"careful","grant":"09a7af510e7452f90e6b2e2c7ccc876e","reason":null,"seq":32,"task":"t","time":"2026-12-31T11:22:17Z","type":"approval","user":"alice"}', 'dac31efcf19ffb9ef405d535cc2ca8e8b3f9bdbef5746b0601ff0068fc4d2f9f', '5cff2fd4ec227309447e8e72788b34b3f0d67a6bb266da8fc220f6cbde8915aa', NULL, '2026-12-31T11:22:17Z', 'approval', '09a7af510e7452f90e6b2e2c7ccc876e', 'alice', 't', NULL, NULL, NULL, 'refuse', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (33, '{"action":"collect","agent":null,"by":"careful","client":"careful","grant":"53a345f6f7667dd89beab59506d7b102","reason":null,"seq":33,"task":"t","time":"2026-12-31T11:22:17Z","type":"approval","user":"alice"}', '33280504365e7e544a9d6ddfe5f1b1e165d4bd12f91a19b098245e0f1ffca8e8', '02470c313b14a5a00d4ff7bd0d5929a15fb40f402ce0750a7b6bde650db65396', NULL, '2026-12-31T11:22:17Z', 'approval', '53a345f6f7667dd89beab59506d7b102', 'alice', 't', NULL, NULL, NULL, 'collect', NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (34, '{"action":"add","by":"admin","client":{"created_at":"2026-12-31T11:22:17Z","name":"narrow","policy":{"allow":"*","users":["bob"]},"policy_version":1,"role":"harness"},"key_digest":"cd19157ca283e98829c328a4c0332bd0b6ef5c0bf225485fd185ce1e333937c8","seq":34,"target":"narrow","time":"2026-12-31T11:22:17Z","type":"client"}', '7aae7786da3cbfa50b0fec758da153bb77aa902451353080d04ca336b7f6f016', '43b3bdd341169e88541e747c90e5d4bf32c2261f32c186fdb2e15a7a2d9902d4', NULL, '2026-12-31T11:22:17Z', 'client', NULL, NULL, NULL, NULL, NULL, NULL, 'add', 'narrow', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (35, '{"agent":null,"approved_by":null,"audience":null,"client":"narrow","expires_at":null,"generations":[0,0],"grant":"7fd910046bf749a0876205d58441a280","line":null,"policy_version":1,"proof":null,"reason":"user \"alice\" is beyond the harness''s policy","renews":null,"request":{"allow":{"read":["/w/app"]},"audience":"local","deny":{},"task":"t","user":"alice"},"request_reason":null,"seq":35,"task":"t","time":"2026-12-31T11:22:17Z","type":"refusal","user":"alice"}', '544c004238cd002105ff2c04be2f3fba3642f0207a5610ead52f703cf3adbffe', 'f0a0e4bde7a53132a4a573946d92944fc7654100b951416ac796d27fc08bf6f0', NULL, '2026-12-31T11:22:17Z', 'refusal', '7fd910046bf749a0876205d58441a280', 'alice', 't', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (36, '{"action":"remove","by":"admin","client":{"created_at":"2026-12-31T11:22:17Z","name":"narrow","policy":{"allow":"*","users":["bob"]},"policy_version":1,"role":"harness"},"seq":36,"target":"narrow","time":"2026-12-31T11:22:17Z","type":"client"}', '698863ce06dcc6f7bf0f0f3cf4e0f7503c2a23fc2f1794b005925cf29bcad77e', 'c7887985d59a304c58aa3974aa3c8c2f2aec88916992422cfca2cbbcf216997c', NULL, '2026-12-31T11:22:17Z', 'client', NULL, NULL, NULL, NULL, NULL, NULL, 'remove', 'narrow', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (37, '{"action":"add","by":"admin","client":{"created_at":"2026-12-31T11:22:17Z","identity":{"audience":"remit","issuer":"https://login.example.com","keys":[{"e":"AQAB","kid":"rsa","kty":"RSA","n":"pt5eI6Wme5sVrp1ETyQCYmqbt13bdA_PIt3yRBw__Q_c2kmX4KVgmclUiRJP66fOI9zZ16DRUOwTB3IK2flzQ4d-Ic9O50EPtfVePcloHlhEsAExQzh-g6cTHgkMLQAS4syoM2mtO0wCQYbEijx2BGdfJxS0BFlcpgM8uN2bgGvtceK98HAr_kVt6SOcmexu76karXvb8UY7YCDKYTAy4w0SEMI1-r2XugjWx_waGMLtAYnyoOKpKlCVHuJG7YX68VNM9n1ykoCvsOajayL9FBgn51shphNaMEPWGSUI2CPgGAKGedtlVxWrOEijzRC-7clE6mK9NRTWVlpfZ81gow"}],"require":{"sub":"alice"}},"name":"people","role":"auditor"},"key_digest":"7f83821c8baa11980102e2e33586eedc44e9d6c8ca25d57f69107f1c6b2e5f62","seq":37,"target":"people","time":"2026-12-31T11:22:17Z","type":"client"}', '4f150cc87ff6789f87c7c52dc110b442d2f946b6079eca776c830782a0d1a520', '588707151e3ac46b8baff0600c5415452cf8be25d70674417afb2b03574d29a8', NULL, '2026-12-31T11:22:17Z', 'client', NULL, NULL, NULL, NULL, NULL, NULL, 'add', 'people', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (39, '{"action":"rotate","by":"admin","client":{"created_at":"2026-12-31T11:22:17Z","name":"rotated","role":"auditor"},"key_digest":"3e85d3e4632162976803f67b9e89d5027e01bba249e8986f976e04367845cdd5","old_key_digest":"04c9048e385a6e5486a31e4edc4318350e16b5ec4f772e7ff51e5e954bd10d74","seq":39,"target":"rotated","time":"2026-12-31T11:22:17Z","type":"client"}', '309a4114a69bc62318d844c293d5d0611194151027eb39711dcc5fe5e02c027b', '225ff207ec0c967c42afd8e0e95eb29bc3cc32c13b0a73bb22c04b6f53f8740a', NULL, '2026-12-31T11:22:17Z', 'client', NULL, NULL, NULL, NULL, NULL, NULL, 'rotate', 'rotated', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (40, '{"action":"freeze","by":"admin","reason":"laptop stolen","seq":40,"target":"user","time":"2026-12-31T11:22:17Z","type":"freeze","user":"mallory"}', '649f6c94d98884bd0c84cf8c0c432453cae900d3f059de49d588c1e439cbf197', 'e93a43b1123a54330bc25f22cb5cfc71966dc71680cf7eea40c227993f0c8b42', NULL, '2026-12-31T11:22:17Z', 'freeze', NULL, 'mallory', NULL, NULL, NULL, NULL, 'freeze', 'user', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (41, '{"agent":null,"approved_by":null,"audience":"local","client":"careful","expires_at":"2036-12-28T11:22:19Z","generations":[2,1],"grant":"bb039bf21cc839a55b9bd5866211efc6","line":"5b9bd5866211efc6","policy_version":2,"proof":null,"reason":null,"renews":null,"request":{"allow":{"tool":[{"args":{"heat":{"max":0.7}},"name":"oven/set"}]},"audience":"local","deny":{},"task":"t","ttl":315360000,"user":"alice"},"request_reason":null,"seq":41,"task":"t","time":"2026-12-31T11:22:19Z","type":"grant","user":"alice"}', '9f8ce0ae0b824bbed2fe69ecd9fb45120cf6e585fc09c8508cc50096861e0df3', '9eb87e66c7986dde37536aa2d3eaa1aeeccb1bf4a920c06e8b73835fd7a849f2', NULL, '2026-12-31T11:22:19Z', 'grant', 'bb039bf21cc839a55b9bd5866211efc6', 'alice', 't', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (42, '{"agent":null,"approved_by":null,"audience":"local","client":"harness","expires_at":"2026-12-31T11:37:19Z","generations":[2,1],"grant":"88a3dab30257607fbcff45666807a36b","line":"bcff45666807a36b","policy_version":1,"proof":null,"reason":null,"renews":null,"request":{"allow":{"exec":["*"],"net":["saved.test:443"],"read":["/etc/gitconfig","/etc/maven/logging","/etc/maven/toolchains.xml"],"write":["/srv/app"]},"audience":"local","deny":{"read":["**/.env",{"except":["**/.env.example","**/.env.*.example","**/.env.sample","**/.env.*.sample","**/.env.template","**/.env.*.template"],"path":"**/.env.*"}]},"task":"edit","ttl":900,"user":"alice"},"request_reason":null,"seq":42,"task":"edit","time":"2026-12-31T11:22:19Z","type":"grant","user":"alice"}', '694f15f755caf1b1f743b76692b0f72ca3f6c32e409497bbd3efd2c653851151', 'ba128a1d2ebe2ba450a43e0e5a2d2ce69960eb0f168b7d94de9c8593753e6276', NULL, '2026-12-31T11:22:19Z', 'grant', '88a3dab30257607fbcff45666807a36b', 'alice', 'edit', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (43, '{"audience":"local","by":"harness","expires_at":"2026-12-31T11:37:19Z","grant":"88a3dab30257607fbcff45666807a36b","hop_id":null,"seq":43,"task":"edit","time":"2026-12-31T11:22:19Z","type":"revocation","user":"alice"}', 'e89acb0329a59b559a8f1cec1fd25356dd95be13cf897f720054fb8946923543', 'd8ccc6c3c075a1ad162aa91988515e9688d3d2b9f56e06d029363aed2b23e28a', '88a3dab30257607fbcff45666807a36b:revoked:', '2026-12-31T11:22:19Z', 'revocation', '88a3dab30257607fbcff45666807a36b', 'alice', 'edit', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log VALUES (44, '{"observed":true,"writable":["/srv/app"]}', 'gi_BkP_e_RNMkBDP-YJs9H43a_nKAbXIN7xMe4HeKt0', 'DwkIU0HoxJc7ZuDYhWTwWA', 'AaLL1iblHqKYFj0gW-JzCg88a3dab3', '2026-12-31T11:22:19Z', 'receipt', '88a3dab3', NULL, 'WEfTKNJo', NULL, NULL, NULL, 'exec', 'sh -c ''echo more >>README; rm src/main.c; echo new >new.txt''', 'opened', 'allowed', 3905243816992, '1e68bad2bc9143a8263649e7c33c0ba6', 1798716139);
INSERT INTO public.log VALUES (45, '', 'gTQS6dJYUYTxHyeJcp7BQ3ol1Gt2KQkFN5Ul1fsWsb4', 'PDvNMHPs3X44Tj7uE9aHxA', 'AaLL1ibm04yqPoXHqQI4Ew88a3dab3', '2026-12-31T11:22:19Z', 'receipt', '88a3dab3', NULL, 'WEfTKNJo', NULL, NULL, NULL, 'read', '/etc/gitconfig', 'ran', 'allowed', 3905243816992, '1e68bad2bc9143a8263649e7c33c0ba6', 1798716139);
INSERT INTO public.log VALUES (46, '', 'cz6pwgXDyYi8rO6NKIxkH72VdfNZin_HHWj9lDEoifM', '-OdeUqIq94NiguU81plWLg', 'AaLL1ibmSybOxmmCYlUXSQ88a3dab3', '2026-12-31T11:22:19Z', 'receipt', '88a3dab3', NULL, 'WEfTKNJo', NULL, NULL, NULL, 'read', '/etc/maven/logging', 'ran', 'allowed', 3905243816992, '1e68bad2bc9143a8263649e7c33c0ba6', 1798716139);
INSERT INTO public.log VALUES (47, '', 'FGCcWymY1cNHLqh3qNYjyuVDGKlNz8M8T6j_Q4wVYJk', 'EaiHcmDBgVomOitUm36zzQ', 'AaLL1ibmlSJ4-udr-5WWIw88a3dab3', '2026-12-31T11:22:19Z', 'receipt', '88a3dab3', NULL, 'WEfTKNJo', NULL, NULL, NULL, 'read', '/etc/maven/toolchains.xml', 'ran', 'allowed', 3905243816992, '1e68bad2bc9143a8263649e7c33c0ba6', 1798716139);
INSERT INTO public.log VALUES (48, '{"observed":true}', 'gVlq6TxqbA-vpp2WdZpohRHSvjmwcu0EfXsK0QgL5tQ', '6opU1I8gLRrNkkmr6jEaAQ', 'AaLL1ibmNLfvJmZc6skUxg88a3dab3', '2026-12-31T11:22:19Z', 'receipt', '88a3dab3', NULL, 'WEfTKNJo', NULL, NULL, NULL, 'write', '/srv/app', 'ran', 'allowed', 3905243816992, '1e68bad2bc9143a8263649e7c33c0ba6', 1798716139);
INSERT INTO public.log VALUES (49, '{"operation":"program"}', 'U2b1zvWPpcG3QRs-sORMaRwtKehJ29mtgnPtg0mH6U0', 'CN9vDwK2j5wPqxDzltfL_g', 'AaLL1ibpTCP9epFAqVOPyw88a3dab3', '2026-12-31T11:22:19Z', 'receipt', '88a3dab3', NULL, 'WEfTKNJo', NULL, NULL, NULL, 'exec', 'rm src/main.c', 'opened', 'allowed', 3905243816992, NULL, 1798716139);
INSERT INTO public.log VALUES (50, '{"action":"write","changes":["0 0 /srv/app/README","0 8 /src/main.c","0 8 /new.txt"],"grant":"88a3dab30257607fbcff45666807a36b","host":"vm","id":"4badf3e3b11c27670000000000000003","received_at":"2026-12-31T11:22:19Z","run":"1e68bad2bc9143a8263649e7c33c0ba6","seq":50,"target":"/srv/app","task":"edit","time":"2026-12-31T11:22:19Z","type":"receipt","use":"changed","user":"alice","verdict":"allowed"}', '515895b0112702427a3dcec966ce79b8c254723c106143bd5e4820710e008cfb', '5d1d4f036514cc0889dade22851f9ecdee3bbd5a5a36b241361845e676bf8aa2', '88a3dab30257607fbcff45666807a36b:run:1e68bad2bc9143a8263649e7c33c0ba64badf3e3b11c27670000000000000003', '2026-12-31T11:22:19Z', 'receipt', '88a3dab30257607fbcff45666807a36b', 'alice', 'edit', NULL, 'vm', NULL, 'write', '/srv/app', 'changed', 'allowed', NULL, NULL, NULL);
INSERT INTO public.log VALUES (51, '{"id":"01a2cbd626eb8360ad3de87e5522f45f","status":0}', 'GTrSW03mFub2EsYjtmaRD7rtSJ_6rc503pZbabTbXW0', '-X0SxXMJIRAXTWgxqXt5lA', '88a3dab30257607fbcff45666807a36b:run:1e68bad2bc9143a8263649e7c33c0ba6', '2026-12-31T11:22:19Z', 'receipt', '88a3dab3', NULL, 'WEfTKNJo', NULL, NULL, NULL, 'exit', 'sh -c ''echo more >>README; rm src/main.c; echo new >new.txt''', NULL, 'allowed', 3905243816992, '1e68bad2bc9143a8263649e7c33c0ba6', 1798716139);
INSERT INTO public.log VALUES (52, '{"action":"move","by":"remitdb","seq":52,"target":"moved from SQLite to PostgreSQL","time":"2026-12-31T11:22:20Z","type":"store"}', 'c115a9aa35da4f356806187c0e3f483901cafe1ee4226dc951dcf168d0a09f81', 'aa8362a46e152382ae345e23988a6d54124e69690f6e0d52f089df7068782051', NULL, '2026-12-31T11:22:20Z', 'store', NULL, NULL, NULL, NULL, NULL, NULL, 'move', 'moved from SQLite to PostgreSQL', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.log_marks VALUES ('host:1385a775a99b39a67b52d06227d80e8b', 0, '', 'fb7f83d7fcf8e44b77d02daa703efa0cef243a4e36cd87a4fc2ab7ccb164e2b9');
INSERT INTO public.log_marks VALUES ('host:1751221dac3cdb4eaa2faa4354ead11b', 0, '', 'b3d5977c689220aa9a4997a59b1581a6593e1761f8da61b8c2915234fa8d56dd');
INSERT INTO public.log_sources VALUES (3905243816992, '88a3dab30257607fbcff45666807a36b', 'alice', 'edit', NULL, 'vm', NULL, 0);
INSERT INTO public.log_sources VALUES (7014740439212, '9027a0890beb84f8f97449c4de76d6ef', 'alice', 'frozen', NULL, 'vm', NULL, 0);
INSERT INTO public.log_sources VALUES (13202535982123, '9027a0890beb84f8f97449c4de76d6ef', 'alice', 'frozen', 'gone', 'vm', 'f2e7cf09412f07d32c123968d09dea21', 1);
INSERT INTO public.log_sources VALUES (15807083187973, '81c3b5646ae6fc3818109fa249fcbfe8', 'alice', 'frozen', NULL, 'vm', NULL, 0);
INSERT INTO public.migrations VALUES (1, 1798716140);
INSERT INTO public.migrations VALUES (2, 1798716140);
INSERT INTO public.migrations VALUES (3, 1798716140);
INSERT INTO public.migrations VALUES (4, 1798716140);
INSERT INTO public.migrations VALUES (5, 1798716140);
INSERT INTO public.migrations VALUES (6, 1798716140);
INSERT INTO public.ring_keys VALUES ('', 1, 1, 0, 2114076139, NULL, NULL);
INSERT INTO public.ring_keys VALUES ('local', 1, 1, 0, 2114076136, NULL, NULL);
INSERT INTO public.ring_keys VALUES ('far', 1, 1, 0, 2114076136, NULL, NULL);
INSERT INTO public.ring_keys VALUES ('local', 2, 1, 0, 2114076139, 1798716136, 1);
INSERT INTO public.service VALUES ('6de98777a61aa482', NULL);
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_id_key UNIQUE (id);
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.clients
    ADD CONSTRAINT clients_key_hash_key UNIQUE (key_hash);
ALTER TABLE ONLY public.clients
    ADD CONSTRAINT clients_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.closures
    ADD CONSTRAINT closures_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.feed
    ADD CONSTRAINT feed_grant_id_hop_id_key UNIQUE (grant_id, hop_id);
ALTER TABLE ONLY public.feed
    ADD CONSTRAINT feed_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.freezes
    ADD CONSTRAINT freezes_pkey PRIMARY KEY (user_name);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_id_key UNIQUE (id);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.hosts
    ADD CONSTRAINT hosts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.log_marks
    ADD CONSTRAINT log_marks_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.log
    ADD CONSTRAINT log_once_key UNIQUE (once);
ALTER TABLE ONLY public.log
    ADD CONSTRAINT log_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.log_sources
    ADD CONSTRAINT log_sources_pkey PRIMARY KEY (source_id);
ALTER TABLE ONLY public.log_summaries
    ADD CONSTRAINT log_summaries_pkey PRIMARY KEY (grant_id);
ALTER TABLE ONLY public.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.ring_keys
    ADD CONSTRAINT ring_keys_pkey PRIMARY KEY (ring, generation);
ALTER TABLE ONLY public.webhook_events
    ADD CONSTRAINT webhook_events_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (id);
CREATE UNIQUE INDEX approvals_by_idempotency ON public.approvals USING btree (client_id, idempotency_hash) WHERE (idempotency_hash IS NOT NULL);
CREATE INDEX approvals_pending ON public.approvals USING btree (seq) WHERE (state = 'pending'::text);
CREATE UNIQUE INDEX clients_by_name ON public.clients USING btree (name) WHERE (removed_at IS NULL);
CREATE INDEX closures_by_task ON public.closures USING btree (task, user_name, line);
CREATE INDEX grants_by_client ON public.grants USING btree (client_id, seq);
CREATE INDEX grants_by_creation ON public.grants USING btree (created_at);
CREATE INDEX grants_by_expiry ON public.grants USING btree (expires_at);
CREATE UNIQUE INDEX grants_by_idempotency ON public.grants USING btree (client_id, idempotency_hash) WHERE (idempotency_hash IS NOT NULL);
CREATE INDEX grants_by_line ON public.grants USING btree (substr(id, 17), seq);
CREATE INDEX grants_by_task ON public.grants USING btree (task, seq);
CREATE INDEX grants_by_user ON public.grants USING btree (user_name, seq);
CREATE INDEX grants_refused ON public.grants USING btree (seq) WHERE (refusal IS NOT NULL);
CREATE INDEX log_by_grant ON public.log USING btree (grant_id, type, seq);
CREATE INDEX log_by_hop_id ON public.log USING btree (target) WHERE (type = 'hop'::text);
CREATE INDEX log_by_hop_prefix ON public.log USING btree (hop) WHERE (type = 'hop'::text);
CREATE INDEX log_by_task ON public.log USING btree (task, seq);
CREATE INDEX log_by_time ON public.log USING btree ("time");
CREATE INDEX log_sources_by_grant ON public.log_sources USING btree (substr(source_grant, 1, 8));
CREATE INDEX log_summaries_by_seq ON public.log_summaries USING btree (seq);
CREATE INDEX webhook_events_by_due ON public.webhook_events USING btree (webhook, due_at, attempts, seq);
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_client_id_fkey FOREIGN KEY (client_id) REFERENCES public.clients(id);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_client_id_fkey FOREIGN KEY (client_id) REFERENCES public.clients(id);
