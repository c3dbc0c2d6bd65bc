// Window functions, JSON, triggers and correlated subqueries on a ledger in memory. Link it with SQLite.
#include <stdio.h>

typedef struct sqlite3 sqlite3;
int sqlite3_open(const char *, sqlite3 **);
int sqlite3_exec(sqlite3 *, const char *, int (*)(void *, int, char **, char **), void *, char **);

static int print(void *unused, int count, char **values, char **names) { return puts(values[0]) < 0; }

static const char WORK[] =
    "pragma temp_store = memory;"
    "create table account(id primary key, balance) without rowid;"
    "create table entry(account, day, amount, note); create index by_account on entry(account, day);"
    "create trigger post after insert on entry begin"
    "  insert into account values (new.account, new.amount) on conflict do update set balance = balance + new.amount;"
    "end;"
    "with recursive n(i) as (select 1 union all select i + 1 from n where i < 23000)"
    "  insert into entry select i * 31 % 499, i / 60, i * 7717 % 2001 - 1000, json_object('batch', i % 37) from n;"
    "select max(total) from (select sum(amount) over (partition by account order by day) total from entry);"
    "select sum(amount * json_extract(note, '$.batch')) from entry;"
    "select count(*) from entry e where amount > (select avg(amount) from entry where account = e.account and day < 30);"
    "select group_concat(id) from (select id from account order by balance desc, id limit 5);";

int main(void) {
    sqlite3 *base;
    return sqlite3_open(":memory:", &base) || sqlite3_exec(base, WORK, print, 0, 0);
}
