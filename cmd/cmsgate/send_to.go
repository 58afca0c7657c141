package main

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/destinations"
	"github.com/cmsgate/cmsgate/operate"
)

func (c *cli) sendTo(cmd *cobra.Command, request operate.TrialRequest) error {
	trial, err := act(c, cmd, "/send", request, func(p *printer, trial operate.Trial) {
		p.line("%v: %v in %v", trial.Destination, trial.Status, time.Duration(trial.Seconds*float64(time.Second)).Round(time.Millisecond))
		p.field("answer", trial.Detail)
		p.field("a real one would be filtered", trial.Filtered)
		p.field("document, not written", string(trial.Document))
	})
	return cmp.Or(err, exitIf(trial.Status != destinations.Done, exitAttention))
}
