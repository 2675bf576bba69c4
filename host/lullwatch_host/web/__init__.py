"""The live page of `--web`.

    agent's core                             server's process                 browser
    columns -> feed -> server_process ==> server, hosts, history_json ==> static/

Clients reach only the server's process. All that the agent learns of them is whether there are any.
"""
