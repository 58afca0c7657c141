package store

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
)

// maxGroup bounds the writes in one transaction, and so the wait of the first.
const maxGroup = 256

// ErrClosed is returned by Write after Close.
var ErrClosed = errors.New("the store is shutting down")

type write struct {
	apply func(*Tx) error
	done  chan error
}

// Write runs apply in a transaction, and returns nil once that is synced to
// disk. Writes that wait together share the transaction; none waits for company.
//
// apply runs again if a neighbour fails, so it must leave nothing behind outside
// the database but through AfterCommit or by plain assignment. It holds up every
// answer, so it must be short and must not touch the network.
func (db *DB) Write(ctx context.Context, apply func(*Tx) error) error {
	w := &write{apply: apply, done: make(chan error, 1)}
	if err := db.submit(ctx, w); err != nil {
		return err
	}
	return <-w.done
}

func (db *DB) submit(ctx context.Context, w *write) error {
	db.closing.RLock()
	defer db.closing.RUnlock()
	if db.closed {
		return ErrClosed
	}
	// With room in the queue, a write is stored even if its sender has hung up.
	select {
	case db.writes <- w:
		return nil
	default:
	}
	select {
	case db.writes <- w:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (db *DB) runWriter() {
	defer close(db.stopped)
	defer db.wal.wait()
	group := make([]*write, 0, maxGroup)
	for first := range db.writes {
		db.commitGroup(db.gather(append(group, first)))
		clear(group[:maxGroup])
		db.boundWAL()
	}
}

func (db *DB) gather(group []*write) []*write {
	for len(group) < maxGroup && len(db.writes) > 0 {
		group = append(group, <-db.writes)
	}
	return group
}

// commitGroup answers each write. If the group fails, its writes are tried
// alone, so that one bad write fails no other.
func (db *DB) commitGroup(group []*write) {
	err := db.transact(group)
	if err != nil && len(group) > 1 {
		for n := range group {
			db.commitGroup(group[n : n+1])
		}
		return
	}
	for _, w := range group {
		w.done <- err
	}
}

func (db *DB) transact(group []*write) error {
	tx := db.tx
	defer func() {
		clear(tx.committed)
		tx.committed = tx.committed[:0]
	}()
	if err := tx.Exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	err := applyAll(tx, group)
	if err == nil {
		err = tx.Exec("COMMIT")
	}
	if err != nil {
		// This fails only when SQLite has already rolled back, as it does on a full disk.
		_ = tx.Exec("ROLLBACK")
		return err
	}
	for _, fn := range tx.committed {
		fn()
	}
	return nil
}

func applyAll(tx *Tx, group []*write) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in a write: %v\n%s", cause, debug.Stack())
		}
	}()
	for _, w := range group {
		if err := w.apply(tx); err != nil {
			return err
		}
	}
	return nil
}
