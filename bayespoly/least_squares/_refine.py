from bayespoly._model.state import State


def refined(state: State) -> State:
    return state
