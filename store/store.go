// Package store opens the SQLite database, migrates it, and commits writes in
// groups, so that many answers share one sync to disk.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"
	_ "github.com/mattn/go-sqlite3" // registers the driver
)

// FileName is the database's name inside the data directory.
const FileName = "cmsgate.db"

const readers = 4

// ErrLocked means that another process has the data directory open.
var ErrLocked = errors.New("another cmsgate process is using this data directory")

// DB is the open database: one writer, and a pool of readers.
type DB struct {
	path string
	log  *slog.Logger
	lock *flock.Flock

	// writable has the writer's connection and the checkpointer's.
	writable *sql.DB
	readable *sql.DB

	closing sync.RWMutex
	closed  bool
	writes  chan *write
	stopped chan struct{}

	// writing makes its holder the writer, and guards tx and wal.
	writing sync.Mutex
	tx      *Tx
	wal     checkpointer
	// crowded says that the last group had several writes, so the next likely will.
	crowded atomic.Bool
}

// Open locks dir, creating it if need be, and opens the database in it.
func Open(ctx context.Context, dir string, log *slog.Logger) (*DB, error) {
	lock, err := Lock(dir)
	if err != nil {
		return nil, err
	}
	db := &DB{
		path:    filepath.Join(dir, FileName),
		log:     log,
		lock:    lock,
		writes:  make(chan *write, maxGroup),
		stopped: make(chan struct{}),
	}
	if err := db.connect(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", db.path, err), db.disconnect())
	}
	go db.runWriter()
	return db, nil
}

// Lock claims a data directory for this process, until Unlock or its end.
func Lock(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("creating data_dir: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "cmsgate.lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("locking data_dir: %w", err)
	case !locked:
		return nil, fmt.Errorf("%s: %w; stop it, or give this one its own data_dir", dir, ErrLocked)
	}
	return lock, nil
}

func (db *DB) connect(ctx context.Context) (err error) {
	if _, err := completeRestore(filepath.Dir(db.path)); err != nil {
		return err
	}
	// SQLite would create the file readable by all, and its WAL after it.
	file, err := os.OpenFile(db.path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	if db.writable, err = open(db.path, "_journal_mode=WAL&_synchronous=FULL&_txlock=immediate"); err != nil {
		return err
	}
	if err := db.migrate(ctx); err != nil {
		return err
	}
	if db.readable, err = open(db.path, "_query_only=true"); err != nil {
		return err
	}
	db.readable.SetMaxOpenConns(readers)
	db.readable.SetMaxIdleConns(readers)

	conn, err := db.writable.Conn(ctx)
	if err != nil {
		return err
	}
	db.tx = newTx(conn)
	_, err = conn.ExecContext(ctx, fmt.Sprintf(
		"PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = %d; PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY", walTarget))
	return err
}

func open(path, options string) (*sql.DB, error) {
	// database/sql never shares a connection between goroutines, so SQLite's own mutex is waste.
	address := url.URL{Scheme: "file", OmitHost: true, Path: path, RawQuery: "_busy_timeout=5000&_mutex=no&" + options}
	return sql.Open("sqlite3", address.String())
}

// Close commits the writes that are waiting, and releases the directory.
func (db *DB) Close() error {
	db.closing.Lock()
	wasClosed := db.closed
	db.closed = true
	db.closing.Unlock()
	if wasClosed {
		return nil
	}
	close(db.writes)
	<-db.stopped
	return db.disconnect()
}

func (db *DB) disconnect() error {
	var errs []error
	if db.tx != nil {
		errs = append(errs, db.tx.close())
	}
	for _, pool := range []*sql.DB{db.readable, db.writable} {
		if pool != nil {
			errs = append(errs, pool.Close())
		}
	}
	return errors.Join(append(errs, db.lock.Unlock())...)
}
