package store

import (
	"context"
	"errors"
	"fmt"
	"runtime"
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
// disk. Writes that overlap share the transaction, in any order; a lone one waits
// for no company.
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
	// Waking the writer's goroutine would cost a lone write more than its SQL does.
	if !db.crowded.Load() && len(db.writes) == 0 && db.writing.TryLock() {
		db.commitInPlace(w)
		return nil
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

// commitInPlace commits on the caller's goroutine, which holds db.writing.
func (db *DB) commitInPlace(w *write) {
	defer func() {
		// net/http would swallow a hook's panic, and leave the process up with no writer.
		if cause := recover(); cause != nil {
			go panic(fmt.Sprintf("%v\n%s", cause, debug.Stack()))
		}
	}()
	db.commitGroup([]*write{w}, db.gather)
	if db.wal.lookDue() {
		// The caller's answer must not wait for a checkpoint.
		go db.endTurn()
	} else {
		db.writing.Unlock()
	}
}

func (db *DB) runWriter() {
	for first := range db.writes {
		db.writing.Lock()
		db.commitGroup([]*write{first}, db.gather)
		db.endTurn()
	}
	db.writing.Lock()
	db.wal.wait()
	close(db.stopped)
}

func (db *DB) endTurn() {
	db.boundWAL()
	db.writing.Unlock()
}

// gather adds the next waiting write, if there is one. Much of a commit's cost is
// fixed, so under load the goroutines that are ready to run get a turn to bring one.
func (db *DB) gather(group []*write) []*write {
	if len(group) == maxGroup {
		return group
	}
	if (len(group) > 1 || db.crowded.Load()) && len(db.writes) == 0 {
		runtime.Gosched()
	}
	select {
	case next, open := <-db.writes:
		if open {
			return append(group, next)
		}
	default:
	}
	return group
}

func alone(group []*write) []*write { return group }

// commitGroup answers each write. If the group fails, its writes are tried
// alone, so that one bad write fails no other.
func (db *DB) commitGroup(group []*write, grow func([]*write) []*write) {
	err := db.transact(func(tx *Tx) error {
		for n := 0; n < len(group); n++ {
			if err := group[n].apply(tx); err != nil {
				return err
			}
			group = grow(group)
		}
		return nil
	})
	if err != nil && len(group) > 1 {
		for n := range group {
			db.commitGroup(group[n:n+1], alone)
		}
		return
	}
	db.crowded.Store(len(group) > 1)
	for _, w := range group {
		w.done <- err
	}
}

func (db *DB) transact(apply func(*Tx) error) error {
	tx := db.tx
	defer func() {
		clear(tx.committed)
		tx.committed = tx.committed[:0]
	}()
	if err := tx.Exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	err := guarded(tx, apply)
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

func guarded(tx *Tx, apply func(*Tx) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in a write: %v\n%s", cause, debug.Stack())
		}
	}()
	return apply(tx)
}
