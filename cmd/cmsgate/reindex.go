package main

import "github.com/spf13/cobra"

func (c *cli) reindexCommand() *cobra.Command {
	return c.reconcileCommand(&cobra.Command{
		Use:               "reindex DESTINATION",
		Short:             "Write the newest state of every item to an index",
		ValidArgsFunction: c.completeDestinations,
	}, reconcileWords{
		report:  "The index should hold %v documents; %v %v written or removed.",
		orphans: "documents of items that the gateway does not know",
	})
}
