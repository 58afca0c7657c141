package queue

import "github.com/cmsgate/cmsgate/store"

// Revive makes a dead letter a job again.
func (q *Queue) Revive(tx *store.Tx, line *Line, job Job) error {
	if err := tx.Exec(`DELETE FROM outcomes WHERE sequence = ? AND destination = ?`, job.Sequence, line.ID); err != nil {
		return err
	}
	return q.Enqueue(tx, line, job)
}

// Bury gives a dead letter another ending.
func Bury(tx *store.Tx, line *Line, sequence int64, ending Ending) error {
	return tx.Exec(`UPDATE outcomes SET ending = ? WHERE sequence = ? AND destination = ?`, string(ending), sequence, line.ID)
}

// Busy returns the destinations that have unfinished work.
func Busy(q store.Querier) ([]int64, error) {
	return store.All(q, store.Value[int64], `
		SELECT id FROM destinations
		WHERE EXISTS (SELECT 1 FROM lanes WHERE destination = id) OR EXISTS (SELECT 1 FROM jobs WHERE destination = id)`)
}

// Withdraw deletes all that refers to an event that is about to be deleted,
// and its item's lanes with all their jobs: one that outlived its lane would
// be sent after the item's next event. busy comes from Busy.
func Withdraw(tx *store.Tx, busy []int64, job Job) error {
	for _, destination := range busy {
		if err := tx.Exec(`DELETE FROM jobs WHERE destination = ? AND item = 0 AND sequence = ?`, destination, job.Sequence); err != nil {
			return err
		}
		if err := tx.Exec(`DELETE FROM jobs WHERE destination = ? AND item = nullif(?, 0)`, destination, job.Item); err != nil {
			return err
		}
		if err := tx.Exec(`
			DELETE FROM lanes WHERE destination = ?1 AND item IN (?2, -?3, 0)
			AND (item != 0 OR NOT EXISTS (SELECT 1 FROM jobs WHERE destination = ?1 AND item = 0))`, destination, job.Item, job.Sequence); err != nil {
			return err
		}
	}
	return tx.Exec(`DELETE FROM outcomes WHERE sequence = ?`, job.Sequence)
}
