package store

import (
	"cmp"
	"context"
	"fmt"
)

// sweepStep is few enough rows for an answer to wait behind.
const sweepStep = 500

// Sweep is the deletion of many rows. Its parts are SQL, and constant.
type Sweep struct {
	Table string
	// Key lists the columns that identify a row.
	Key   string
	Where string
}

// Sweep deletes in small writes, each of which runs check first.
func (db *DB) Sweep(ctx context.Context, sweep Sweep, check func() error, args ...any) (err error) {
	query := fmt.Sprintf(`DELETE FROM %[1]s WHERE (%[2]s) IN (SELECT %[2]s FROM %[1]s WHERE %[3]s LIMIT %[4]d)`, sweep.Table, sweep.Key, sweep.Where, sweepStep)
	for deleted := int64(sweepStep); deleted == sweepStep && err == nil; err = cmp.Or(err, ctx.Err()) {
		err = db.Write(ctx, func(tx *Tx) (err error) {
			if err = check(); err == nil {
				deleted, err = tx.Change(query, args...)
			}
			return err
		})
	}
	return err
}
