// Fills, indexes, joins and sorts tables in memory. Link it with SQLite.
#include <stdio.h>
#include <stdlib.h>

typedef struct sqlite3 sqlite3;
int sqlite3_open(const char *, sqlite3 **);
int sqlite3_exec(sqlite3 *, const char *, int (*)(void *, int, char **, char **), void *, char **);

static int print(void *unused, int count, char **values, char **names) {
    for (int i = 0; i < count; i++) printf("%s%c", values[i], i + 1 < count ? ' ' : '\n');
    return 0;
}

int main(int argc, char **argv) {
    sqlite3 *base;
    char work[1024];
    snprintf(work, sizeof work,
        "pragma temp_store = memory; create table t(id integer primary key, k, name, price);"
        "with recursive n(i) as (select 1 union all select i + 1 from n where i < %d000)"
        "  insert into t select i, i * 7919 %% 10007, printf('item %%x', i * 2654435761 %% 1000003), i %% 977 / 7.0 from n;"
        "create index by_k on t(k); create index by_name on t(name);"
        "select count(*), sum(a.price) from t a join t b on a.k = b.id where b.name like '%%a%%';"
        "select k, count(*), avg(price) from t group by k order by 3 desc, 1 limit 2;"
        "update t set price = price * 2, name = upper(name) where k %% 3 = 0; delete from t where id %% 5 = 0;"
        "select count(distinct name), max(length(name)) from t;",
        argc > 1 ? atoi(argv[1]) : 150);
    return sqlite3_open(":memory:", &base) || sqlite3_exec(base, work, print, 0, 0);
}
