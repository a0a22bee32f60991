//! Schemas that panicle does not have yet. The real one is tested through the command.

use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{Executor, SqlSafeStr};

use super::archive::Reader;
use super::{dump, load};
use crate::postgres::database::{Database, DatabaseSettings};

const FIRST: &str = "
    CREATE TABLE hens (
        id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        \"odd \"\"name\" text,
        length int GENERATED ALWAYS AS (length(\"odd \"\"name\")) STORED,
        egg int);
    CREATE TABLE eggs (id serial PRIMARY KEY, hen int NOT NULL REFERENCES hens);
    ALTER TABLE hens ADD FOREIGN KEY (egg) REFERENCES eggs;
    CREATE TABLE totals (eggs int);
    INSERT INTO totals VALUES (0);
    CREATE FUNCTION count_egg() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN UPDATE totals SET eggs = eggs + 1; RETURN NULL; END';
    CREATE TRIGGER counting AFTER INSERT ON eggs FOR EACH ROW EXECUTE FUNCTION count_egg()";
const SECOND: &str = "
    ALTER TABLE hens RENAME \"odd \"\"name\" TO name;
    UPDATE totals SET eggs = eggs * 10";

fn migrator(steps: &[&'static str]) -> Migrator {
    let migrations = steps.iter().zip(1..).map(|(sql, version)| {
        let sql = sql.into_sql_str();
        Migration::new(version, "step".into(), MigrationType::Simple, sql, false)
    });
    Migrator::with_migrations(migrations.collect())
}

#[tokio::test]
async fn a_later_release_restores_an_older_backup_of_an_awkward_schema() {
    crate::remote::tls::install_provider();
    let dir = tempfile::tempdir().unwrap();
    let file = dir.path().join("backup");
    let settings = DatabaseSettings {
        data_dir: dir.path().join("data"),
        url: None,
    };
    let database = Database::start_unmigrated(&settings).await.unwrap();
    let mut connection = database.pool().acquire().await.unwrap().detach();
    migrator(&[FIRST]).run(&mut connection).await.unwrap();
    let fill = r#"INSERT INTO hens ("odd ""name") VALUES (E'\\.\n\\.\t'), (NULL);
                  INSERT INTO eggs (hen) VALUES (2);
                  UPDATE hens SET egg = 1"#;
    connection.execute(fill).await.unwrap();
    assert_eq!(dump::dump(&mut connection, None, &file).await.unwrap(), 4);

    let switch = "CREATE SCHEMA restored; SET search_path = restored";
    connection.execute(switch).await.unwrap();
    connection
        .execute("DROP SCHEMA public CASCADE")
        .await
        .unwrap();
    let mut transaction = sqlx::Connection::begin(&mut connection).await.unwrap();
    let mut backup = Reader::open(&file).unwrap();
    let later = migrator(&[FIRST, SECOND]);
    assert_eq!(
        load::load(&mut transaction, &mut backup, &later)
            .await
            .unwrap(),
        4
    );
    transaction.commit().await.unwrap();

    let carry_on = "INSERT INTO hens (name) VALUES ('new'); INSERT INTO eggs (hen) VALUES (3)";
    connection.execute(carry_on).await.unwrap();
    let hens: Vec<(i32, Option<String>, Option<i32>)> =
        sqlx::query_as("SELECT id, name, length FROM hens ORDER BY id")
            .fetch_all(&mut connection)
            .await
            .unwrap();
    let totals: Vec<i32> = sqlx::query_scalar("TABLE totals")
        .fetch_all(&mut connection)
        .await
        .unwrap();
    let orphan = connection
        .execute("INSERT INTO eggs (hen) VALUES (9)")
        .await;
    database.stop().await;

    let name = |text: &str| Some(text.to_owned());
    assert_eq!(
        hens,
        [
            (1, name("\\.\n\\.\t"), Some(6)),
            (2, None, None),
            (3, name("new"), Some(3))
        ]
    );
    assert_eq!(totals, [11]);
    assert!(orphan.is_err(), "the foreign keys are back");
}
