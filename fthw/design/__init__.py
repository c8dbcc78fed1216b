"""A network with its hardware choices: schedule, fault sites, protection and the emulator."""
