// Package asynqrunner runs batches on worker processes, through Asynq on Redis.
//
// Redis holds only the batches in flight, so losing it loses nothing. Each batch
// is one task that Asynq never retries. Results come back on a list of the
// gateway's own as they happen, so one slow event holds up no other.
package asynqrunner

import (
	"time"

	"github.com/cmsgate/cmsgate/worker"
)

const (
	queueName = "cmsgate"
	// taskType changes with the form of task or reply.
	taskType = "cmsgate:batch:v1"
	// replyLifetime clears away the replies to a gateway that has gone.
	replyLifetime = time.Minute
	// replyGrace is how long after a batch's deadline its last reply is awaited.
	replyGrace = 500 * time.Millisecond
)

// task is a task's payload. Batch.StartBy is on Redis's clock.
type task struct {
	ID      string        `json:"id"`
	ReplyTo string        `json:"reply_to"`
	Batch   *worker.Batch `json:"batch"`
}

// reply carries some of a task's results.
type reply struct {
	Task    string          `json:"task"`
	Results []worker.Result `json:"results"`
}
