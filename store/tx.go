package store

import (
	"context"
	"database/sql"
	"errors"
)

// Tx is the writer's open transaction. It is valid only inside DB.Write.
// Statements are prepared once and kept, so their text must be constant.
type Tx struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	committed  []func()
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

// No caller's context reaches a statement: cancelling one would fail its whole group.
func (tx *Tx) exec(query string, args []any) (sql.Result, error) {
	statement, err := tx.prepare(query)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(context.Background(), args...)
}

func (tx *Tx) query(query string, args []any) (*sql.Rows, error) {
	statement, err := tx.prepare(query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(context.Background(), args...)
}

func (tx *Tx) prepare(query string) (*sql.Stmt, error) {
	if statement, prepared := tx.statements[query]; prepared {
		return statement, nil
	}
	statement, err := tx.conn.PrepareContext(context.Background(), query)
	if err == nil {
		tx.statements[query] = statement
	}
	return statement, err
}

func (tx *Tx) close() error {
	var errs []error
	for _, statement := range tx.statements {
		errs = append(errs, statement.Close())
	}
	return errors.Join(append(errs, tx.conn.Close())...)
}
