package store

import (
	"context"
	"os"
	"time"
)

const (
	// walTarget is the size past which the WAL is copied into the database, and
	// to which it then shrinks.
	walTarget = 32 << 20
	// walCeiling is the size at which the writer stops to let the copy catch up.
	walCeiling = 4 * walTarget
	// lookPause spaces out the looks at its size.
	lookPause = 5 * time.Millisecond
	// pinnedPause spaces out the tries while a long reader, such as a backup, pins the WAL.
	pinnedPause = 250 * time.Millisecond
)

// checkpointer is the writer's record of the copy that runs beside it.
type checkpointer struct {
	// copied is closed when the running copy ends; nil when none runs.
	copied    chan struct{}
	notBefore time.Time
}

func (c *checkpointer) lookDue() bool { return !time.Now().Before(c.notBefore) }

func (c *checkpointer) wait() {
	if c.copied != nil {
		<-c.copied
		c.copied = nil
	}
}

// WALSize returns the size of the write-ahead log in bytes.
func (db *DB) WALSize() int64 {
	info, err := os.Stat(db.path + "-wal")
	if err != nil {
		return 0
	}
	return info.Size()
}

// boundWAL runs between transactions. The bulk of a checkpoint is done on
// another connection, off the answering path. SQLite restarts the WAL only when
// all of it is copied, which never happens under steady writes, so the writer
// then copies the short tail itself.
func (db *DB) boundWAL() {
	if !db.wal.lookDue() {
		return
	}
	db.wal.notBefore = time.Now().Add(lookPause)
	size := db.WALSize()
	if db.wal.copied == nil {
		if size > walTarget {
			db.wal.copied = make(chan struct{})
			go db.copyWAL(db.wal.copied)
		}
		return
	}
	select {
	case <-db.wal.copied:
	default:
		if size < walCeiling {
			return
		}
	}
	db.wal.wait()
	progress, _, err := One(db.tx, (*checkpoint).columns, passiveCheckpoint)
	if err != nil || progress.copied < progress.frames {
		db.wal.notBefore = time.Now().Add(pinnedPause)
	}
}

const passiveCheckpoint = "PRAGMA wal_checkpoint(PASSIVE)"

type checkpoint struct{ busy, frames, copied int64 }

func (c *checkpoint) columns() []any { return []any{&c.busy, &c.frames, &c.copied} }

func (db *DB) copyWAL(done chan<- struct{}) {
	defer close(done)
	// The second pass takes what was written during the first, and leaves the writer little.
	for range 2 {
		if _, err := db.writable.ExecContext(context.Background(), passiveCheckpoint); err != nil {
			db.log.Error("cannot copy the write-ahead log into the database", "error", err)
			return
		}
	}
}
