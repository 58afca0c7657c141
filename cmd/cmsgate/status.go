package main

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/gateway"
	"github.com/cmsgate/cmsgate/operate"
)

func (c *cli) statusCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:   "status",
		Short: "Show the health, backlog and lag of every source and destination",
		Long:  "Show the health, backlog and lag of every source and destination.\nThe exit code is 2 if anything needs attention.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := read(c, cmd, "/status", nil, describeStatus)
			return cmp.Or(err, exitIf(len(status.Problems) > 0, exitAttention))
		},
	})
}

func describeStatus(p *printer, status operate.Status) {
	if len(status.Problems) == 0 {
		p.line("All is well. Started %v; workers: %v.", operate.Ago(status.StartedAt), status.Runner)
	}
	for _, problem := range status.Problems {
		p.line("! %v %v", problem.Subject, problem.Message)
	}
	p.line("\nSOURCE\tTYPE\tHEALTH\tLAST DELIVERY\t24 HOURS\tUNREADABLE\tHELD")
	for _, s := range status.Sources {
		held := humanize.Comma(s.Held)
		if s.Held > 0 {
			held += ", the oldest from " + operate.Ago(s.HeldSince)
		}
		p.line("%v\t%v\t%v\t%v\t%v\t%v\t%v", s.Name, s.Type, s.Health, operate.Ago(s.LastReceived), humanize.Comma(s.Received), s.Unreadable, held)
	}
	for _, s := range status.Sources {
		if s.Reading != nil && (!s.Reading.Backfilled || s.Reading.Waiting > 0) {
			p.line("%v is being read: %v waiting; last synced %v.", s.Name, english.Plural(s.Reading.Waiting, "item", ""), operate.Ago(s.Reading.SyncedAt))
		}
	}
	p.line("\nDESTINATION\tTYPE\tHEALTH\tBACKLOG\tLAG\tDEAD LETTERS")
	destination := func(name, kind, health string, work operate.Work) {
		p.line("%v\t%v\t%v\t%v\t%v\t%v", name, kind, health, work.BacklogText(), work.LagText(), work.DeadLettersText())
	}
	for _, d := range status.Destinations {
		destination(d.Name, d.Type, string(d.Health), d.Work)
	}
	if all := status.Subscriptions; all.Count > 0 {
		destination(fmt.Sprintf("(%d)", all.Count), "subscriptions", fmt.Sprintf("%d failing, %d paused", all.Failing, all.Paused), all.Work)
	}
	if len(status.Parked) > 0 {
		p.line("\nPARKED\tWAS A\tBACKLOG\tTO DELETE ITS DATA")
	}
	for _, parked := range status.Parked {
		p.line("%v\t%v\t%v\tcmsgate forget %v", parked.Name, parked.Role, parked.BacklogText(), parked.Name)
	}
	describeRefusals(p, status.Refusals)
	disk := status.Storage
	p.line("\nDatabase %v, write-ahead log %v, free disk %v.", humanize.IBytes(disk.DatabaseBytes), humanize.IBytes(disk.WALBytes), humanize.IBytes(disk.FreeBytes))
}

func describeRefusals(p *printer, refusals []gateway.Refusal) {
	if len(refusals) > 0 {
		p.line("\nREFUSED\tSTATUS\tCOUNT\tLATEST\tCAUSE")
	}
	for _, r := range refusals {
		p.line("%v\t%v\t%v\t%v\t%v", cmp.Or(r.Source, "-"), r.Status, r.Count, operate.Ago(r.Last), r.Message)
	}
}
