"""What `reelrank sql` may change, whichever engine runs it."""

OVERWRITE_EVENTS = "INSERT OVERWRITE TABLE events SELECT '1','1',tinyint(0),tinyint(1),0L,0L,null,null,1,0,0L,'x'"


def master_files(settings):
    return {path: path.read_bytes() for path in (settings.home / "master").rglob("*") if path.is_file()}


def assert_only_own_tables_change(settings, run):
    """Call after a batch. `run` runs a command, as `processes.run` does."""
    before = master_files(settings)
    assert any("events" in path.parts for path in before)
    assert "events is one of reelrank's tables" in run(settings, "sql", OVERWRITE_EVENTS, status=1).stderr
    run(settings, "sql", "CREATE TABLE mine USING ORC PARTITIONED BY (p) AS SELECT 1 AS n, 'a' AS p")
    run(settings, "sql", "CREATE VIEW my_view AS SELECT sum(n) AS n FROM mine WHERE EXISTS (SELECT * FROM rankings)")
    assert master_files(settings) == before

    run(settings, "batch")
    run(settings, "sql", "INSERT INTO mine VALUES (2, '${system:user.name}')")
    assert run(settings, "sql", "SELECT n, max(p < 'a') AS x FROM my_view, (SELECT p FROM mine) GROUP BY n").stdout == (
        "n\tx\n3\tTrue\n"
    )
    run(settings, "sql", "DROP TABLE mine")
