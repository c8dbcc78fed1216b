"""The fast campaign: it runs the network once, then follows only what each fault moves."""
