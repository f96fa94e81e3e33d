/* A small key-value store under a load of its own, for the picture of the Functions view. Build it with frame pointers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEYS (1 << 20)

static struct entry { struct entry *next; char key[24]; long value; } *table[KEYS / 4];
static int log_file;

unsigned hash_key(const char *key)
{
    unsigned hash = 5381;
    while (*key) hash = hash * 33 + *key++;
    return hash % (KEYS / 4);
}

struct entry *find_entry(const char *key)
{
    struct entry *entry = table[hash_key(key)];
    while (entry && strcmp(entry->key, key)) entry = entry->next;
    return entry;
}

void append_log(const char *line) { pwrite(log_file, line, strlen(line), 0); }

void set_command(const char *key)
{
    struct entry *entry = find_entry(key);
    if (!entry) {
        entry = calloc(1, sizeof *entry);
        strcpy(entry->key, key);
        entry->next = table[hash_key(key)], table[hash_key(key)] = entry;
    }
    entry->value++;
    append_log(key);
}

long get_command(const char *key)
{
    struct entry *entry = find_entry(key);
    return entry ? entry->value : 0;
}

void read_request(char *key)
{
    long number = random() % KEYS;
    for (key = stpcpy(key, "user:"); number; number /= 10) *key++ = '0' + number % 10;
    *key = 0;
}

void serve_client(long request)
{
    char key[24];
    read_request(key);
    if (request % 4) get_command(key);
    else set_command(key);
}

int main(void)
{
    log_file = fileno(tmpfile());
    for (long request = 0;; request++) serve_client(request);
}
