package store

import (
	"context"
	"database/sql"
	"time"
)

// Querier reads: inside a write as a *Tx, or beside the writer from DB.Reader.
type Querier interface {
	query(query string, args []any) (*sql.Rows, error)
}

type reader struct {
	ctx  context.Context
	pool *sql.DB
}

func (r reader) query(query string, args []any) (*sql.Rows, error) {
	return r.pool.QueryContext(r.ctx, query, args...)
}

// Reader returns a view of what is committed. Each query stands alone and is
// read to its end at once, so no reader can pin the WAL.
func (db *DB) Reader(ctx context.Context) Querier {
	return reader{ctx: ctx, pool: db.readable}
}

// All runs a query and returns its rows. columns gives the places in a T that
// a row is scanned into.
func All[T any](q Querier, columns func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := q.query(query, args)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	var row T
	places := columns(&row)
	for rows.Next() {
		if err := rows.Scan(places...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// One is All for a query with at most one row.
func One[T any](q Querier, columns func(*T) []any, query string, args ...any) (row T, found bool, err error) {
	rows, err := q.query(query, args)
	if err != nil {
		return row, false, err
	}
	defer rows.Close()
	if !rows.Next() {
		return row, false, rows.Err()
	}
	err = rows.Scan(columns(&row)...)
	return row, err == nil, err
}

// Value is the columns function of a query with one column.
func Value[T any](value *T) []any { return []any{value} }

// Time is the stored form of a time: Unix nanoseconds, with 0 for none.
type Time = int64

// TimeOf converts to the stored form.
func TimeOf(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

// TimeFrom converts from the stored form, to UTC.
func TimeFrom(stored Time) time.Time {
	if stored == 0 {
		return time.Time{}
	}
	return time.Unix(0, stored).UTC()
}
