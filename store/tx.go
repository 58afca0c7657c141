package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
)

// Tx is the writer's open transaction. It is valid only inside DB.Write.
// Statements are prepared once and kept, so their text must be constant.
type Tx struct {
	conn      *sql.Conn
	changes   map[string]driver.Stmt
	queries   map[string]*sql.Stmt
	values    []driver.NamedValue
	committed []func()
}

func newTx(conn *sql.Conn) *Tx {
	return &Tx{conn: conn, changes: map[string]driver.Stmt{}, queries: map[string]*sql.Stmt{}}
}

// Exec runs a statement.
func (tx *Tx) Exec(query string, args ...any) error {
	_, err := tx.exec(query, args)
	return err
}

// Change runs a statement and returns how many rows it changed.
func (tx *Tx) Change(query string, args ...any) (int64, error) {
	result, err := tx.exec(query, args)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Insert runs an INSERT and returns the new row's id.
func (tx *Tx) Insert(query string, args ...any) (int64, error) {
	result, err := tx.exec(query, args)
	if err != nil {
		return 0, err
	}
	return result.LastInsertId()
}

// AfterCommit runs fn once the transaction is on disk, and never if it is
// rolled back. It holds up every write, so it must be quick.
func (tx *Tx) AfterCommit(fn func()) {
	tx.committed = append(tx.committed, fn)
}

// exec calls the driver itself: database/sql would add an eighth to an event's time
// on the writer. No caller's context reaches it, since cancelling would fail a whole group.
func (tx *Tx) exec(query string, args []any) (result driver.Result, err error) {
	tx.values = tx.values[:0]
	for n, arg := range args {
		value, err := driver.DefaultParameterConverter.ConvertValue(arg)
		if err != nil {
			return nil, err
		}
		tx.values = append(tx.values, driver.NamedValue{Ordinal: n + 1, Value: value})
	}
	err = tx.conn.Raw(func(conn any) error {
		statement, err := prepared(tx.changes, query, conn.(driver.Conn).Prepare)
		if err != nil {
			return err
		}
		if wanted := statement.NumInput(); wanted != len(args) {
			return fmt.Errorf("a statement takes %d values, not %d", wanted, len(args))
		}
		result, err = statement.(driver.StmtExecContext).ExecContext(context.Background(), tx.values)
		return err
	})
	return result, err
}

func (tx *Tx) query(query string, args []any) (*sql.Rows, error) {
	statement, err := prepared(tx.queries, query, func(query string) (*sql.Stmt, error) {
		return tx.conn.PrepareContext(context.Background(), query)
	})
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(context.Background(), args...)
}

func prepared[S any](kept map[string]S, query string, prepare func(string) (S, error)) (S, error) {
	if statement, found := kept[query]; found {
		return statement, nil
	}
	statement, err := prepare(query)
	if err == nil {
		kept[query] = statement
	}
	return statement, err
}

func (tx *Tx) close() error {
	var errs []error
	for _, statement := range tx.changes {
		errs = append(errs, statement.Close())
	}
	for _, statement := range tx.queries {
		errs = append(errs, statement.Close())
	}
	return errors.Join(append(errs, tx.conn.Close())...)
}
