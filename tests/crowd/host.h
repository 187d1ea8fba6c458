/* A scripted worker host: an agent that claims to hold whatever it is assigned, and one worker that
 * answers at once. Each upload takes all its requests one token further, as a batch does. */
#pragma once

#define CROWD_TOKEN_TEXT "word "

struct crowd_settings {
    int port, capacity, n_tokens;
    const char *join_token;
};

/* The settings must outlive the host, which is never freed. */
void crowd_host_start(const struct crowd_settings *settings, int number);
/* How many hosts have a worker that the server has accepted, and how many have been leased work. */
int crowd_hosts_serving(void);
int crowd_hosts_used(void);
